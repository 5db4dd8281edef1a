// Sends a zip, or a folder file by file, through the API.
const AT_ONCE = 3;
const { words } = JSON.parse(document.getElementById("data").textContent);
/** @type {any} */
const form = document.getElementById("upload");
const [button, bar, counter, alert] = ["button", "progress", "output", "[role=alert]"].map((part) =>
  form.querySelector(part),
);
const { zip, folder } = form.elements;

// Only XMLHttpRequest tells how much of a body has left.
function call(method, path, body, headers = {}, onProgress = (_loaded) => {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.responseType = "json";
    request.open(method, `/api/${path}`);
    const own = { "X-CSRF-Token": form.dataset.csrf, "X-Retell": "1", ...headers };
    if (!(body instanceof Blob))
      [body, own["Content-Type"]] = [JSON.stringify(body), "application/json"];
    for (const [name, value] of Object.entries(own)) request.setRequestHeader(name, value);
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onload = () =>
      request.status === 200
        ? resolve(request.response)
        : reject(new Error(request.response?.message ?? words.broken));
    request.onerror = () => reject(new Error(words.broken));
    request.send(body);
  });
}

// A field's value, of the type that the API takes.
function typed(field) {
  if (field.type === "checkbox") return true;
  if (field.type === "number") return field.valueAsNumber;
  if (!("pairs" in field.dataset)) return field.value;
  const lines = field.value.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => line.split(/[=＝]/).map((part) => part.trim()));
  if (pairs.some((pair) => pair.length !== 2 || pair.includes(""))) throw new Error(words.pairs);
  return Object.fromEntries(pairs);
}

// The files to send, each with its path in the upload, and the options that go with them.
function chosen() {
  const paths = new Map();
  for (const file of [...zip.files, ...folder.files]) {
    const path = file.webkitRelativePath || file.name;
    if (!path.includes("/.")) paths.set(file, path);
  }
  if (!paths.size) throw new Error(words.choose);
  const options = { name: [...paths.values()][0].split("/")[0], plain: {} };
  const further = new Map();
  for (const field of form.elements) {
    const isGiven = field.type === "checkbox" ? field.checked : field.value.trim();
    if (!field.name || !isGiven || field === zip || field === folder) continue;
    if (field.type === "file") {
      options.plain[field.name] = `${field.name}/${field.files[0].name}`;
      further.set(field.files[0], options.plain[field.name]);
    } else {
      ("plain" in field.dataset ? options.plain : options)[field.name] = typed(field);
    }
  }
  if (further.size) {
    options.source = `source/${options.name}`;
    for (const [file, path] of paths) paths.set(file, `${options.name}/source/${path}`);
    for (const [file, path] of further) paths.set(file, `${options.name}/${path}`);
  }
  return { paths, options };
}

async function upload() {
  const { paths, options } = chosen();
  const files = [...paths.keys()];
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  const { id } = await call("POST", "uploads", { ...options, bytes });
  let sent = 0;
  Object.assign(bar, { hidden: false, max: bytes || 1, value: 0 });
  const sendFiles = async () => {
    for (let file = files.pop(); file; file = files.pop()) {
      let counted = 0;
      await call(
        "PUT",
        `uploads/${id}/file`,
        file,
        { "X-File-Name": encodeURIComponent(paths.get(file)) },
        (loaded) => {
          [sent, counted] = [sent + loaded - counted, loaded];
          [bar.value, counter.value] = [
            sent,
            `${(sent / 1e6).toFixed(1)} / ${(bytes / 1e6).toFixed(1)} MB`,
          ];
        },
      );
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, sendFiles)).finally(() => (files.length = 0));
  await call("POST", `uploads/${id}/send`, {});
  location.assign(`/uploads/${id}`);
}

zip.onchange = () => (folder.value = "");
folder.onchange = () => (zip.value = "");
form.onsubmit = async (event) => {
  event.preventDefault();
  button.disabled = alert.hidden = true;
  await upload().catch((error) =>
    Object.assign(alert, { hidden: false, textContent: error.message }),
  );
  button.disabled = false;
};

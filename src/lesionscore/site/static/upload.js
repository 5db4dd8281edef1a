// Sends a zip, or a folder file by file, through the API.
"use strict";
const AT_ONCE = 3;
const { words } = JSON.parse(document.getElementById("data").textContent);
const form = document.getElementById("upload");
const [button, bar, counter, alert] = ["button", "progress", "output", "[role=alert]"].map((part) => form.querySelector(part));
const { zip, folder } = form.elements;

// Only XMLHttpRequest tells how much of a body has left.
function call(method, path, body, headers = {}, onProgress = () => {}) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open(method, `/api/${path}`);
    const own = { "X-CSRF-Token": form.dataset.csrf, "X-Retell": "1", ...headers };
    if (!(body instanceof Blob)) [body, own["Content-Type"]] = [JSON.stringify(body), "application/json"];
    for (const [name, value] of Object.entries(own)) request.setRequestHeader(name, value);
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onload = () => (request.status === 200 ? resolve(request.response) : reject(new Error(request.response?.message ?? words.broken)));
    request.onerror = () => reject(new Error(words.broken));
    request.send(body);
  });
}

async function upload() {
  const pathOf = (file) => file.webkitRelativePath || file.name;
  const files = [...zip.files, ...folder.files].filter((file) => !pathOf(file).includes("/."));
  if (!files.length) throw new Error(words.choose);
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  const options = Object.fromEntries([...new FormData(form)].filter(([, value]) => typeof value === "string" && value));
  const { id } = await call("POST", "uploads", { ...options, name: pathOf(files[0]).split("/")[0], bytes });
  let sent = 0;
  Object.assign(bar, { hidden: false, max: bytes || 1, value: 0 });
  const sendFiles = async () => {
    for (let file = files.pop(); file; file = files.pop()) {
      let counted = 0;
      await call("PUT", `uploads/${id}/file`, file, { "X-File-Name": encodeURIComponent(pathOf(file)) }, (loaded) => {
        [sent, counted] = [sent + loaded - counted, loaded];
        [bar.value, counter.value] = [sent, `${(sent / 1e6).toFixed(1)} / ${(bytes / 1e6).toFixed(1)} MB`];
      });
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
  await upload().catch((error) => Object.assign(alert, { hidden: false, textContent: error.message }));
  button.disabled = false;
};

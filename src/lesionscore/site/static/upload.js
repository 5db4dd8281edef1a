// The form of an upload: which files it has, and what they are for.

import { byId, PAGE_DATA, say } from "./basics.js";
import { Sending } from "./sending.js";

const MASK_OR_IMAGE = /\.(nii|gz|nrrd|mha|png|tiff?|npy|npz)$/i;
const FURTHER_FILES = ["cases", "like", "annotations"];
const form = byId("upload");
const { what, csrf } = form.dataset;
const fields = form.elements;
const [bar, counter, alert] = ["progress", "output", "[role=alert]"].map((part) =>
  form.querySelector(part),
);
const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
const bytesIn = (paths) => [...paths.keys()].reduce((sum, file) => sum + file.size, 0);
const tell = (text) => Object.assign(alert, { hidden: !text, textContent: text });
let chosen = new Map(); // each file, with its path
let sending = null;

// An upload is one file or one folder, so loose masks get a folder.
function choose(pairs) {
  const kept = pairs.filter(([, path]) => !/(^|\/)(\.|~\$)/.test(path));
  const tops = new Set(kept.map(([, path]) => path.split("/")[0]));
  const [first] = tops;
  const isOneMask = kept.length === 1 && kept[0][1] === first && MASK_OR_IMAGE.test(first);
  const folder = tops.size > 1 || isOneMask ? `${say("files")}/` : "";
  chosen = new Map(kept.map(([file, path]) => [file, folder + path]));
  const name = `${first ?? ""}${tops.size > 1 ? " …" : ""}`;
  const size = Math.max(bytesIn(chosen), 1e5);
  byId("chosen").textContent = say("{name} · files: {count} · {size} MB", {
    name,
    count: chosen.size,
    size: megabytes(size),
  });
  byId("drop").classList.toggle("filled", chosen.size > 0);
  tell("");
}

async function filesBelow(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [[file, entry.fullPath.slice(1)]];
  }
  const reader = entry.createReader();
  const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const found = [];
  for (let entries = await next(); entries.length; entries = await next())
    found.push(...(await Promise.all(entries.map(filesBelow))));
  return found.flat();
}

function board() {
  if (fields.board) return fields.board.value.split("/");
  const ownName = fields.own_name.value.trim();
  return [fields.track.value, fields.split.value + (ownName && `-${ownName}`)];
}

// The files to send, each with its path in the upload, and the options that go with them.
function described() {
  const [track, set] = board();
  const typed = (name) => fields[name]?.value.trim() || undefined;
  const name = [...chosen.values()][0].split("/")[0];
  const plain = { track, guideline: typed("guideline"), reviewed: what === "labels" || undefined };
  const options = { name, set, plain, preview: what !== "images", images: what === "images" };
  for (const field of ["model", "team", "reason"]) options[field] = typed(field);
  let paths = chosen;
  const further = FURTHER_FILES.filter((field) => fields[field]?.files.length);
  if (further.length) {
    options.source = `source/${name}`;
    paths = new Map([...chosen].map(([file, path]) => [file, `${name}/source/${path}`]));
    for (const field of further) {
      const [file] = fields[field].files;
      plain[field] = `${field}/${file.name}`;
      paths.set(file, `${name}/${plain[field]}`);
    }
  }
  return { paths, options: { ...options, bytes: bytesIn(paths) } };
}

function showSending(isSending) {
  byId("send").disabled = isSending;
  byId("stop").hidden = bar.hidden = counter.hidden = !isSending;
  byId("waiting").hidden = true;
  window.onbeforeunload = isSending ? (event) => event.preventDefault() : null;
}

async function upload() {
  const { paths, options } = described();
  Object.assign(bar, { max: options.bytes || 1, value: 0 });
  const own = new Sending(paths, csrf, {
    onProgress(sent) {
      bar.value = sent;
      counter.value = `${megabytes(sent)} / ${megabytes(options.bytes)} MB`;
    },
    onCut: (isCut) => (byId("waiting").hidden = !isCut),
  });
  sending = own;
  showSending(true);
  try {
    const id = await own.send(options);
    window.onbeforeunload = null;
    location.assign(`/uploads/${id}`);
  } catch (error) {
    if (own.isStopped) return;
    showSending(false);
    tell(error.message);
  }
}

// Only a set that has labels already needs a reason for new ones.
function askForTheReason() {
  if (!fields.reason) return;
  fields.reason.required = PAGE_DATA.labelled.includes(board().join("/"));
  byId("reason").hidden = !fields.reason.required;
}

for (const field of [fields.files, fields.folder])
  field.onchange = () => {
    choose([...field.files].map((file) => [file, file.webkitRelativePath || file.name]));
    field.value = ""; // or the same file could not be chosen again after an edit
  };
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
byId("drop").ondrop = async ({ dataTransfer }) => {
  const entries = [...dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  choose((await Promise.all(entries.map(filesBelow))).flat());
};
byId("stop").onclick = async () => {
  const isDropped = await sending.cancel();
  showSending(false);
  tell(
    isDropped
      ? say("The upload is cancelled.")
      : say("Sending has stopped. Load this page again, to see what the server has."),
  );
};
form.addEventListener("input", askForTheReason);
form.onsubmit = (event) => {
  event.preventDefault();
  tell(chosen.size ? "" : say("Choose the files first."));
  if (chosen.size) upload();
};
addEventListener("pageshow", () => {
  showSending(false);
  askForTheReason();
});
askForTheReason();

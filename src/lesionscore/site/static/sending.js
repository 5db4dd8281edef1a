// Sends files through the API, in pieces. It waits out a cut connection, and goes on where it was.

import { say } from "./basics.js";

const AT_ONCE = 3;
const LEAST_PIECE = 2 ** 18;
const SILENT_SECONDS = 90;
const GATEWAY_FAULTS = [0, 502, 503, 504];

// The site's own answer, which no further try would change.
export class Refusal extends Error {}
class PieceTooLarge extends Error {}

export class Sending {
  // `paths` has each file's path in the upload.
  constructor(paths, csrf, { onProgress, onCut }) {
    this.paths = paths;
    this.csrf = csrf;
    this.onProgress = onProgress;
    this.onCut = onCut;
    this.piece = 2 ** 23;
    this.sent = new Map();
    this.requests = new Set();
    this.isStopped = false;
    this.id = null;
  }

  // Only XMLHttpRequest tells how much of a body has left. Without an answer, its status is 0.
  once(method, path, body, headers, onProgress) {
    return new Promise((resolve) => {
      const request = new XMLHttpRequest();
      request.responseType = "json";
      request.open(method, `/api/${path}`);
      const own = { "X-CSRF-Token": this.csrf, "X-Retell": "page", ...headers };
      if (body && !(body instanceof Blob))
        [body, own["Content-Type"]] = [JSON.stringify(body), "application/json"];
      for (const [name, value] of Object.entries(own)) request.setRequestHeader(name, value);
      // A cable that is pulled gives no error, only silence.
      const watch = () => setTimeout(() => request.abort(), 1000 * SILENT_SECONDS);
      let timer = watch();
      request.upload.onprogress = (event) => {
        clearTimeout(timer);
        timer = watch();
        onProgress(event.loaded);
      };
      request.onloadend = () => {
        clearTimeout(timer);
        this.requests.delete(request);
        resolve(request);
      };
      this.requests.add(request);
      request.send(body);
    });
  }

  async call(method, path, body = null, headers = {}, onProgress = (_loaded) => {}) {
    for (let seconds = 0.5; !this.isStopped; seconds = Math.min(2 * seconds, 8)) {
      const { status, response } = await this.once(method, path, body, headers, onProgress);
      const isCut = GATEWAY_FAULTS.includes(status) && !response?.message;
      this.onCut(isCut && !this.isStopped);
      if (status === 200) return response;
      if (response?.message) throw new Refusal(response.message);
      // A proxy may refuse a large body with a status, or by hanging up.
      const size = body instanceof Blob ? body.size : 0;
      if (size > LEAST_PIECE && (status === 413 || (status === 0 && seconds > 1)))
        throw new PieceTooLarge();
      if (!isCut)
        throw new Refusal(say("The server answered with the status {status}.", { status }));
      if (size) await this.refuseChanged(body);
      await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    }
    throw new Refusal("");
  }

  // A browser reports a file that was saved again since it was chosen as if the line were cut.
  async refuseChanged(piece) {
    await piece
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        throw new Refusal(say("A file has changed since you chose it. Choose the files again."));
      });
  }

  count(file, bytes) {
    this.total = (this.total ?? 0) + bytes - (this.sent.get(file) ?? 0);
    this.sent.set(file, bytes);
    this.onProgress(this.total);
  }

  async sendFile(file) {
    const name = { "X-File-Name": encodeURIComponent(this.paths.get(file)) };
    const address = `uploads/${this.id}`;
    let offset = 0;
    if (file.size > LEAST_PIECE)
      offset = (await this.call("GET", `${address}/files`, null, name)).bytes;
    do {
      const piece = file.slice(offset, offset + this.piece);
      const headers = { ...name, "X-File-Offset": offset, "X-File-Size": file.size };
      try {
        await this.call("PUT", `${address}/file`, piece, headers, (loaded) =>
          this.count(file, offset + loaded),
        );
        offset += piece.size;
      } catch (error) {
        if (!(error instanceof PieceTooLarge)) throw error;
        this.piece = Math.max(Math.min(this.piece, piece.size / 4), LEAST_PIECE) | 0;
      }
    } while (offset < file.size);
    this.count(file, file.size);
  }

  async fingerprint() {
    const lines = [...this.paths].map(([file, path]) => [path, file.size, file.lastModified]);
    const text = new TextEncoder().encode(lines.sort().join("\n"));
    const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", text));
    return btoa(String.fromCharCode(...hash));
  }

  // Gives the upload's id, once the server has all of it.
  async send(options) {
    const fingerprint = await this.fingerprint();
    this.id = (await this.call("POST", "uploads", { ...options, fingerprint })).id;
    const address = `uploads/${this.id}`;
    const whole = new Set((await this.call("GET", `${address}/files`)).whole);
    const files = [];
    for (const [file, path] of this.paths)
      whole.has(path.normalize()) ? this.count(file, file.size) : files.push(file);
    const sendFiles = async () => {
      for (let file = files.pop(); file; file = files.pop()) await this.sendFile(file);
    };
    await Promise.all(Array.from({ length: AT_ONCE }, sendFiles)).finally(() => (files.length = 0));
    // Only the answer may have been lost. The upload's page knows.
    await this.call("POST", `${address}/send`, {}).catch(async (error) => {
      if ((await this.call("GET", address)).state === "receiving") throw error;
    });
    return this.id;
  }

  // Gives whether the server has dropped what it had.
  async cancel() {
    this.isStopped = true;
    for (const request of this.requests) request.abort();
    if (!this.id) return true;
    return (await this.once("DELETE", `uploads/${this.id}`, null, {}, () => {})).status === 200;
  }
}

// Loads an upload's page again when it has moved on. It outlasts a restart of the server.
const { state, id, progress } = document.getElementById("state").dataset;
const began = Date.now();
const stage = (name) => (name === "checking" ? "waiting" : name);

async function look() {
  const answer = await fetch(`/api/uploads/${id}`).catch(() => null);
  const now = answer?.ok && (await answer.json().catch(() => null));
  const hasMoved =
    now &&
    (stage(now.state) !== stage(state) || `${now.has_passed} ${now.has_early_score}` !== progress);
  if (hasMoved || answer?.status === 401) location.reload();
  else setTimeout(look, Date.now() - began < 5000 ? 200 : 1000);
}
look();

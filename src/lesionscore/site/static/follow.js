// Loads an upload's page again when its state changes. It outlasts a restart of the server.
const { state, id } = document.getElementById("state").dataset;
setInterval(async () => {
  const answer = await fetch(`/api/uploads/${id}`).catch(() => null);
  if (answer && (answer.status === 401 || (answer.ok && (await answer.json()).state !== state)))
    location.reload();
}, 1000);

// Pages hold each time in ISO form. This shows it in the reader's own time zone.
addEventListener("DOMContentLoaded", () => {
  const iso = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g;
  // Swedish writes the year first, which readers of every language understand.
  const local = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "short" });
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let text = texts.nextNode(); text; text = texts.nextNode()) {
    if (text.parentElement.closest("script, textarea")) continue;
    const shown = text.nodeValue.replace(iso, (time) => local.format(new Date(time)));
    if (shown !== text.nodeValue) text.nodeValue = shown;
  }
});

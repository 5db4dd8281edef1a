// Opens every row of a report in its viewer, and returns what was drawn beside what was decided.
async () => {
  IMAGES.clear();
  const paintAll = viewer.paintView.bind(viewer);
  viewer.paintView = (canvas, cut, settings) =>
    cut.name === viewer.scene.planes[0].name && viewer.scene.shapes.some((shape) => shape.mask) && paintAll(canvas, cut, settings);
  const voxels = (mask) => mask.runs.reduce((sum, run) => sum + run[3] - run[2], 0);
  const found = [];
  for (const { list } of browsers) {
    for (let row = 0; row < list.length; row++) {
      const scene = await sceneOf(list, row);
      const columns = ["case_id", "side", "outcome", "reason", "iou", "dice", "distance", "distance_limit"];
      const entry = { ...Object.fromEntries(columns.map((name) => [name, list.get(name, row)])), list: list.name };
      found.push(entry);
      if (!scene) continue;
      viewer.show(scene);
      const pair = scene.shapes.filter((shape) => shape.role !== "context");
      Object.assign(entry, { hasPartner: pair.length === 2, hasFrames: scene.hasFrames, share: widthOf(pair[0]) / scene.width });
      entry.views = viewer.parts.map(({ plane, svg }) => {
        const numbers = (node, ...names) => node && names.map((name) => Number(node.getAttribute(name)));
        const own = (kind) => [...svg.querySelectorAll(`${kind}:not(.context)`)];
        return {
          name: plane.name,
          limit: numbers(svg.querySelector(".limit"), "cx", "cy", "r"),
          centre: numbers(own(".mark.reference")[0], "data-x", "data-y"),
          mark: numbers(own(".mark.prediction")[0], "data-x", "data-y"),
          outlines: own("path:not(.mark, .cursor)").map((node) => node.getAttribute("d")),
        };
      });
      if (pair.length === 2 && pair.every((shape) => shape.mask)) {
        const [first, second] = pair.map((shape) => shape.mask);
        entry.voxels = [voxels(first), voxels(second), voxels(first) - voxels(first.without(second))];
        const { data } = viewer.parts[0].canvas.getContext("2d").getImageData(0, 0, 384, 384);
        const has = (colour) => data.some((value, at) => at % 4 === 0 && value === colour[0] && data[at + 2] === colour[2]);
        entry.edges = [has(COLOURS.reference), has(COLOURS.prediction)];
      }
    }
  }
  return found;
}

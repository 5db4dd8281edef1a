# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 1
track: masks
version: v1
source: >-
  This project's own. It is not a competition track.

checklist:
  matching: >-
    Each label is compared with the same label, voxel by voxel (SEG).
  matching_zh: "每个标签与同一标签逐体素比较（SEG）。"
  one_to_one: >-
    None: there are no lesions to pair.
  false_positives: >-
    A label that only the prediction has scores Dice 0.
  primary: >-
    None.
  nulls: >-
    None. A label absent from both sides of a case is left out and counted.
  invalid: >-
    An unreadable mask, or a grid that does not cover the reference (GEN-7, MET-14).

clauses:
  SEG:
    status: given
    text: >-
      MET-1 to MET-4 apply to each case and label. An empty `labels` scores every label found;
      `label_groups` adds unions of labels.
  MET-3:
    status: given
    text: >-
      `nsd` is the share of pooled boundary distances within {nsd_tolerance_mm} mm.
  GEN-7:
    status: assumed
    text: >-
      An unreadable or misplaced mask makes its case invalid, and it is scored as empty.
  MET-12:
    status: assumed
    text: >-
      Size strata are cut at reference volumes of {size_bounds} mm³ (areas, for 2-D images).
  MET-14:
    status: given
    text: >-
      A prediction goes onto the reference's grid. The grids must share {min_shared_volume} of the smaller
      one's volume.

values:
  labels: {value: [], clause: SEG, status: given}
  label_groups: {value: {}, clause: SEG, status: given}
  common_spacing_mm: {value: [], clause: MET-14, status: given}
  nsd_tolerance_mm: {value: 1, clause: MET-3, status: assumed}
  size_bounds: {value: [1000, 100000], clause: MET-12, status: assumed}
  min_shared_volume: {value: 0.9, clause: MET-14, status: given}

# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 2
track: kits23
version: v1
source: >-
  The KiTS23 challenge's own evaluation (Heller et al., 2023).

checklist:
  matching: >-
    Each region is compared with the same region, by Dice and by surface Dice at its own tolerance
    ({surface_tolerances_mm} mm).
  matching_zh: "每个区域与同一区域比较，计算 Dice 和各自容差下的表面 Dice（{surface_tolerances_mm} mm）。"
  one_to_one: None.
  false_positives: They count within their own case.
  primary: None.
  nulls: >-
    A region that is empty on both sides scores 1, and on one side 0.
  nulls_zh: "两侧均为空的区域记 1，仅一侧为空记 0。"
  invalid: An unreadable mask, or a grid that does not cover the reference (GEN-7, MET-14).

clauses:
  PROTOCOL:
    status: given
    text: Each case gets {figures}. The metrics are their means over the cases.
  MET-12:
    status: assumed
    text: Size strata are cut at reference volumes of {size_bounds} mm³.

values:
  figures: {value: [dice, surface_dice], clause: PROTOCOL, status: given}
  regions: {value: {kidney_and_mass: [1, 2, 3], mass: [2, 3], tumor: [2]}, clause: PROTOCOL, status: given}
  surface_tolerances_mm: {value: {kidney_and_mass: 1.0330772532390826, mass: 1.1328796488598762, tumor: 1.1498198361434828}, clause: PROTOCOL, status: given}
  headline: {value: mean_dice, clause: PROTOCOL, status: given}
  size_bounds: {value: [1000, 100000], clause: MET-12, status: assumed}

# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 2
track: isles22
version: v1
source: >-
  The ISLES 2022 challenge's own evaluation.

checklist:
  matching: >-
    A lesion is a {connectivity}-connected component of the non-zero voxels. It is found if it
    shares a voxel with the prediction.
  matching_zh: "病灶是非零体素的 {connectivity} 连通域；与预测有一个共同体素即为检出。"
  one_to_one: None.
  false_positives: They count within their own case.
  primary: None.
  nulls: >-
    A case that is empty on both sides scores Dice 1 and F1 1.
  nulls_zh: "两侧均为空的病例，Dice 和 F1 均记 1。"
  invalid: An unreadable mask, or a grid that does not cover the reference (GEN-7, MET-14).

clauses:
  PROTOCOL:
    status: given
    text: Each case gets {figures}. The metrics are their means over the cases.
  MET-12:
    status: assumed
    text: Size strata are cut at reference volumes of {size_bounds} mm³.

values:
  figures: {value: [dice, volume_difference_ml, lesion_count_difference, lesion_f1], clause: PROTOCOL, status: given}
  connectivity: {value: 26, clause: PROTOCOL, status: given}
  headline: {value: dice, clause: PROTOCOL, status: given}
  size_bounds: {value: [1000, 100000], clause: MET-12, status: assumed}

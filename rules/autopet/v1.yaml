# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 2
track: autopet
version: v1
source: >-
  The autoPET challenge's own evaluation (Gatidis et al., 2022).

checklist:
  matching: >-
    A lesion is a {connectivity}-connected component of the non-zero voxels. It is missed, or
    false, if it shares no voxel with the other side.
  matching_zh: "病灶是非零体素的 {connectivity} 连通域；与另一侧没有共同体素的，算漏检或误检。"
  one_to_one: None.
  false_positives: They count within their own case.
  primary: None.
  nulls: >-
    A case that is empty on both sides has no Dice. One that is empty on one side scores 0.
  nulls_zh: "两侧均为空的病例没有 Dice；仅一侧为空记 0。"
  invalid: An unreadable mask, or a grid that does not cover the reference (GEN-7, MET-14).

clauses:
  PROTOCOL:
    status: given
    text: Each case gets {figures}. The metrics are their means over the cases.
  MET-12:
    status: assumed
    text: Size strata are cut at reference volumes of {size_bounds} mm³.

values:
  figures: {value: [dice, false_positive_ml, false_negative_ml], clause: PROTOCOL, status: given}
  connectivity: {value: 18, clause: PROTOCOL, status: given}
  dice_if_both_empty: {value: "null", clause: PROTOCOL, status: given}
  headline: {value: dice, clause: PROTOCOL, status: given}
  size_bounds: {value: [1000, 100000], clause: MET-12, status: assumed}

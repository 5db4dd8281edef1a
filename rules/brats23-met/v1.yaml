# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 2
track: brats23-met
version: v1
source: >-
  The lesion-wise evaluation of the BraTS 2023 metastasis challenge.

checklist:
  matching: >-
    Reference voxels that form one component after dilation (18 neighbours; steps: {dilations})
    are one lesion. Its partner is every predicted component that the dilated lesion touches.
    Lesions of at most {least_lesion_mm3} mm³ are left out.
  matching_zh: "参考体素经 {dilations} 次 18 邻域膨胀后连成一体的，算一个病灶；与膨胀后的病灶接触的所有预测连通域是它的配对。不超过 {least_lesion_mm3} mm³ 的病灶不计。"
  one_to_one: None.
  false_positives: They count within their own case.
  primary: None.
  nulls: >-
    A missed or false lesion, or a region that is empty on one side, scores Dice 0 and HD95
    {missed_distance_mm} mm. A region with no lesion scores 1 and 0 mm.
  nulls_zh: "漏检或误检的病灶，以及仅一侧为空的区域，记 Dice 0、HD95 {missed_distance_mm} mm；没有病灶的区域记 1 和 0 mm。"
  invalid: An unreadable mask, or a grid that does not cover the reference (GEN-7, MET-14).

clauses:
  PROTOCOL:
    status: given
    text: Each case gets {figures}. The metrics are their means over the cases.
  MET-12:
    status: assumed
    text: Size strata are cut at reference volumes of {size_bounds} mm³.

values:
  figures: {value: [lesion_dice, lesion_hd95_mm, dice, hd95_mm, tp, fp, fn], clause: PROTOCOL, status: given}
  regions: {value: {wt: [1, 2, 3], tc: [1, 3], et: [3]}, clause: PROTOCOL, status: given}
  connectivity: {value: 26, clause: PROTOCOL, status: given}
  dilations: {value: 1, clause: PROTOCOL, status: given}
  least_lesion_mm3: {value: 2, clause: PROTOCOL, status: given}
  missed_distance_mm: {value: 374, clause: PROTOCOL, status: given}
  headline: {value: mean_lesion_dice, clause: PROTOCOL, status: given}
  size_bounds: {value: [1000, 100000], clause: MET-12, status: assumed}

track: prostate
cases:
  - name: a tenth is enough, and a missed primary stays in the grade's sample
    shows: true_positive
    clauses: [PRO-1, PRO-2]
    reference:
      - {case_id: a, blocks: &slab [[0, 10, 0, 10, 5, 6]], pi_rads: 4}
      - {case_id: b, blocks: *slab, pi_rads: 5}
    predictions: [{blocks: [[0, 10, 0, 1, 5, 6]], pi_rads: 4}]
    expect: {tp: 1, pi_rads_accuracy: 0.5, metrics/pi_rads_accuracy/n: 2}
  - name: the right centre is not enough, as it would be in a kidney
    shows: false_positive
    clauses: [PRO-1]
    reference: &lesion [{blocks: *slab}]
    predictions: [{blocks: [[4, 7, 4, 7, 5, 6]]}]
    expect: {tp: 0, fp: 1}
  - name: bone boxes and zones stand when the gland and the lesion are missed
    shows: borrowing
    clauses: [PRO-3, PRO-4]
    reference: *lesion
    package:
      maps: {structures/gland/a: {1: [[0, 12, 0, 12, 0, 12]]}, structures/peripheral_zone/a: &zone {1: [[0, 12, 0, 4, 0, 12]]}}
      bone: [{frame: 2, x_min: 0, y_min: 0, x_max: 8, y_max: 8}, {frame: 4, x_min: 0, y_min: 0, x_max: 8, y_max: 8}]
    submission:
      maps: {structures/peripheral_zone/a: *zone}
      bone: [{frame: 2, x_min: 0, y_min: 0, x_max: 8, y_max: 4}, {frame: 5, x_min: 0, y_min: 0, x_max: 8, y_max: 8, confidence: 0.1}]
    expect: {fn: 1, fp: 0, gland_dice: 0, peripheral_zone_dice: 1, bone_tp: 1, bone_fp: 1, bone_ap: 0.5}
  - name: a grade off the scale voids the case
    shows: invalid_format
    reference: *lesion
    predictions: [{blocks: *slab, isup: {6: 1}}]
    expect: {invalid_cases: 1, tp: 0}

# One lesion of 64 mm³ with the label 2, under each challenge's rules.
track: kits23
cases:
  - {name: kits23 finds it, track: kits23, shows: true_positive, clauses: [PROTOCOL],
     package: &package {cases: [{case_id: a, status: reviewed}], maps: {masks/a: &lesion {2: [[3, 7, 3, 7, 3, 7]]}}},
     submission: {maps: {masks/a: *lesion}}, expect: {kidney_and_mass_dice: 1, tumor_surface_dice: 1, mean_dice: 1}}
  - {name: kits23 adds another, track: kits23, shows: false_positive, package: *package,
     submission: &spare {maps: {masks/a: {2: [[3, 7, 3, 7, 3, 7], [23, 27, 3, 7, 3, 7]]}}},
     expect: {kidney_and_mass_dice: 0.6666667, tumor_dice: 0.6666667}}
  - {name: kits23 on another grid, track: kits23, shows: invalid_format, package: *package,
     submission: &misplaced {grid: {origin: [900, 0, 0]}, maps: {masks/a: *lesion}},
     expect: {invalid_cases: 1, mean_dice: 0}}
  - {name: isles22 finds it, track: isles22, shows: true_positive, clauses: [PROTOCOL],
     package: *package,
     submission: {maps: {masks/a: *lesion}}, expect: {dice: 1, lesion_f1: 1}}
  - {name: isles22 adds another, track: isles22, shows: false_positive, package: *package,
     submission: *spare,
     expect: {lesion_f1: 0.6666667, lesion_count_difference: 1, volume_difference_ml: 0.064}}
  - {name: isles22 on another grid, track: isles22, shows: invalid_format, package: *package,
     submission: *misplaced,
     expect: {invalid_cases: 1, dice: 0}}
  - {name: autopet finds it, track: autopet, shows: true_positive, clauses: [PROTOCOL],
     package: *package,
     submission: {maps: {masks/a: *lesion}}, expect: {dice: 1, false_negative_ml: 0}}
  - {name: autopet adds another, track: autopet, shows: false_positive, package: *package,
     submission: *spare,
     expect: {false_positive_ml: 0.064}}
  - {name: autopet on another grid, track: autopet, shows: invalid_format, package: *package,
     submission: *misplaced,
     expect: {invalid_cases: 1, false_negative_ml: 0.064}}
  - {name: brats23-gli finds it, track: brats23-gli, shows: true_positive, clauses: [PROTOCOL],
     package: *package,
     submission: {maps: {masks/a: *lesion}}, expect: {wt_lesion_dice: 1, wt_tp: 1}}
  - {name: brats23-gli adds another, track: brats23-gli, shows: false_positive, package: *package,
     submission: *spare,
     expect: {wt_lesion_dice: 0.5, wt_lesion_hd95_mm: 187, wt_fp: 1, et_lesion_dice: 1}}
  - {name: brats23-gli on another grid, track: brats23-gli, shows: invalid_format, package: *package,
     submission: *misplaced,
     expect: {invalid_cases: 1, wt_lesion_dice: 0, wt_fn: 1}}
  - {name: brats23-men finds it, track: brats23-men, shows: true_positive, clauses: [PROTOCOL],
     package: *package,
     submission: {maps: {masks/a: *lesion}}, expect: {wt_lesion_dice: 1, wt_tp: 1}}
  - {name: brats23-men adds another, track: brats23-men, shows: false_positive, package: *package,
     submission: *spare,
     expect: {wt_lesion_dice: 0.5, wt_lesion_hd95_mm: 187, wt_fp: 1, et_lesion_dice: 1}}
  - {name: brats23-men on another grid, track: brats23-men, shows: invalid_format, package: *package,
     submission: *misplaced,
     expect: {invalid_cases: 1, wt_lesion_dice: 0, wt_fn: 1}}
  - {name: brats23-met finds it, track: brats23-met, shows: true_positive, clauses: [PROTOCOL],
     package: *package,
     submission: {maps: {masks/a: *lesion}}, expect: {wt_lesion_dice: 1, wt_tp: 1}}
  - {name: brats23-met adds another, track: brats23-met, shows: false_positive, package: *package,
     submission: *spare,
     expect: {wt_lesion_dice: 0.5, wt_lesion_hd95_mm: 187, wt_fp: 1, et_lesion_dice: 1}}
  - {name: brats23-met on another grid, track: brats23-met, shows: invalid_format, package: *package,
     submission: *misplaced,
     expect: {invalid_cases: 1, wt_lesion_dice: 0, wt_fn: 1}}

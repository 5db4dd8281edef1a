# The acceptance policy: a Great Expectations suite over one row for each package. Each expectation that
# fails rejects the package, in `push` and in the pipeline, with the `code` and `fix` of its `meta`. The
# code is `policy` unless it says another. Tighten the suite here, or add more files beside this one.
#
# Columns
#   as the package states them: package (its name), set, name_track, name_rules, name_labels;
#     track, rules, labels, guideline (from package.yaml); has_checklist, checklist_track, checklist_rules
#   hashes: checklist_rules_sha256, rules_sha256 (of the rule file), sealed_sha256, content_sha256
#   one for each rejection code, which counts the problems that the gates found; readable
#   figures: cases, patients, lesions, median_size, centres, smallest_centre (its cases)
#   against the version before: cases_ratio, lesions_ratio, size_ratio. `comparable` is true where that
#     version had the same cases and at least 20 lesions.
# Each expectation must judge rows. No value is ever empty: a text that could not be read is "absent".
expectations:
  - type: expect_column_values_to_not_be_in_set
    kwargs: {column: name_labels, value_set: [absent]}
    meta: {code: unversioned_name, fix: name it like t1-lung_rules-v1_labels-v3}
  - type: expect_column_pair_values_to_be_equal
    kwargs: {column_A: name_track, column_B: track, row_condition: 'name_track != "absent" and track != "absent"', condition_parser: pandas}
    meta: {code: rule_mismatch, fix: make the name and package.yaml agree}
  - type: expect_column_pair_values_to_be_equal
    kwargs: {column_A: name_rules, column_B: rules, row_condition: 'name_rules != "absent" and rules != "absent"', condition_parser: pandas}
    meta: {code: rule_mismatch, fix: make the name and package.yaml agree}
  - type: expect_column_pair_values_to_be_equal
    kwargs: {column_A: name_labels, column_B: labels, row_condition: 'name_labels != "absent" and labels != "absent"', condition_parser: pandas}
    meta: {code: rule_mismatch, fix: make the name and package.yaml agree}
  - type: expect_column_values_to_be_in_set
    kwargs: {column: has_checklist, value_set: [true]}
    meta: {code: missing_checklist, fix: run `lesionscore seal`}
  - type: expect_column_pair_values_to_be_equal
    kwargs: {column_A: checklist_track, column_B: track, row_condition: 'has_checklist == True and track != "absent"', condition_parser: pandas}
    meta: {code: rule_mismatch, fix: seal it under its own track}
  - type: expect_column_pair_values_to_be_equal
    kwargs: {column_A: checklist_rules, column_B: rules, row_condition: 'has_checklist == True and rules != "absent"', condition_parser: pandas}
    meta: {code: rule_mismatch, fix: seal it under its own rules}
  - type: expect_column_pair_values_to_be_equal
    kwargs: {column_A: checklist_rules_sha256, column_B: rules_sha256, row_condition: 'has_checklist == True and rules_sha256 != "absent"', condition_parser: pandas}
    meta: {code: rule_mismatch, fix: seal it with this repository's rule file}
  - type: expect_column_pair_values_to_be_equal
    kwargs: {column_A: sealed_sha256, column_B: content_sha256, row_condition: has_checklist == True, condition_parser: pandas}
    meta: {code: hash_mismatch, fix: restore the sealed files}
  # What the gates found in the tables and masks. They name each row.
  - {type: expect_column_values_to_be_in_set, kwargs: {column: unreviewed_lesion, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: primary_lesion, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: centre_mismatch, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: unknown_case, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: schema, value_set: [0]}}
  # An export that lost most of its rows.
  - type: expect_column_values_to_be_between
    kwargs: {column: lesions_ratio, min_value: 0.25, row_condition: comparable == True, condition_parser: pandas}
  # Centimetres or pixels written for millimetres.
  - type: expect_column_values_to_be_between
    kwargs:
      {column: size_ratio, min_value: 0.2, max_value: 5, row_condition: comparable == True, condition_parser: pandas}

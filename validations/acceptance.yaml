# The acceptance policy: a Great Expectations suite over one row for each package. Its verdict is binding,
# in `push` and in the pipeline. Tighten it here, or add more files beside this one.
#
# Columns: package, track, set; one for each rejection code, counting its problems; cases, patients,
# lesions, median_size, centres, smallest_centre (its cases); and, against the version before,
# cases_ratio, lesions_ratio and size_ratio. `comparable` is true where that version had the same cases
# and at least 20 lesions. Each expectation must judge rows. No value is ever empty.
expectations:
  - {type: expect_column_values_to_be_in_set, kwargs: {column: unversioned_name, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: rule_mismatch, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: missing_checklist, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: hash_mismatch, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: unreviewed_lesion, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: primary_lesion, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: centre_mismatch, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: unknown_case, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: schema, value_set: [0]}}
  - {type: expect_column_values_to_be_in_set, kwargs: {column: policy, value_set: [0]}}
  # An export that lost most of its rows.
  - type: expect_column_values_to_be_between
    kwargs: {column: lesions_ratio, min_value: 0.25, row_condition: comparable == True, condition_parser: pandas}
  # Centimetres or pixels written for millimetres.
  - type: expect_column_values_to_be_between
    kwargs:
      {column: size_ratio, min_value: 0.2, max_value: 5, row_condition: comparable == True, condition_parser: pandas}

format: 3
# Only this scorer records results. `lesionscore upgrade` sets it to the installed one.
scorer: null
# How often each team may submit to each test set.
looks: 3
scoring:
  resamples: 1000
  seed: 2026
  # [x, y, z] in mm puts every mask on one spacing, for comparing centres.
  common_spacing_mm: []

execution:
  # Processes for per-case work; null uses every core.
  workers: null
  # The address of a Dask scheduler whose workers see this folder at the same path.
  scheduler: null

# Fetch from and push to the Git remote, if there is one.
git_push: false

# For `lesionscore serve`: a cron line, or a number of seconds.
schedules:
  rescore: "0 * * * *"
  watch_examples: "0 6 * * *"
  timezone: UTC
  # Alert when a scheduled run has not ended so many hours after it was due. null never does.
  overdue_hours: 3

# en or zh
alert_language: en

# Each track's official example files, as a folder or a URL: {lung: /mnt/official/lung}
examples: {}

# What is current. `push` and `retire` keep these two lists.
packages:
  - track: "aneurysm"
    set: "validation"
    name: "t3-aneurysm_rules-v1_labels-v1"
    sha256: "dec64d0ea0ebf510630e0dc436f3b061328db8f2d2c586a9379121aae2866bcf"
  - track: "breast"
    set: "validation"
    name: "t6-breast_rules-v1_labels-v1"
    sha256: "33cee88c47f93ccca69d56e6373a627f5890090c809d36f8b0c2e7fd641a5cf2"
  - track: "chest_xray"
    set: "validation"
    name: "t8-chest_xray_rules-v1_labels-v1"
    sha256: "591449e61cac1d1c50a50e671c3694e948b56eddc6acf44ca49a090e080d9754"
  - track: "kidney"
    set: "validation"
    name: "t2-kidney_rules-v1_labels-v1"
    sha256: "b9500a9bb87015cdf921abeac29282c19a2a4e63844915e7f6db46f06d7689df"
  - track: "liver_metastases"
    set: "validation"
    name: "t10-liver_metastases_rules-v1_labels-v1"
    sha256: "b08864b1413cc3163083c3451cf56c66e0c302068a243f7595473c2c86ca1b7e"
  - track: "lung"
    set: "validation"
    name: "t1-lung_rules-v1_labels-v2"
    sha256: "584247c3387676beffc954b74f5d48f9ba663b03f13838a075a34412acf28b5c"
  - track: "masks"
    set: "validation"
    name: "t0-masks_rules-v1_labels-v1"
    sha256: "8803fc5342f9d1b50416e2952f27d6e33f8cf2340f250f7915389c4bdd39bf0a"
  - track: "prostate"
    set: "validation"
    name: "t5-prostate_rules-v1_labels-v1"
    sha256: "4a3aa8fce900ae61af82da4735d2f14c9a5ed09dfd718a24eaf3373a50849a42"
  - track: "thyroid"
    set: "validation"
    name: "t7-thyroid_rules-v1_labels-v1"
    sha256: "429d936cd29b63ffbbc5277eb3fb34fba12da93225f216815b1fee8a064d055c"
submissions:
  - track: "aneurysm"
    set: "validation"
    team: "synthetic"
    model: "baseline"
    sha256: "f3d5796a8ffdd7fd12676b9afd6ca273a95936ceca90ba1057ac906ea4afe141"
    pushed_for: "dec64d0ea0ebf510630e0dc436f3b061328db8f2d2c586a9379121aae2866bcf"
  - track: "aneurysm"
    set: "validation"
    team: "synthetic"
    model: "improved"
    sha256: "dd50600e02d4fd564b7059ba88f6f6c833a5f7356fb527d9b9c5c09233caff53"
    pushed_for: "dec64d0ea0ebf510630e0dc436f3b061328db8f2d2c586a9379121aae2866bcf"
  - track: "breast"
    set: "validation"
    team: "synthetic"
    model: "baseline"
    sha256: "6b40d3268d67dd87729dc7786b31beb8ff234c226fea7891c0f0ce3c26179afe"
    pushed_for: "33cee88c47f93ccca69d56e6373a627f5890090c809d36f8b0c2e7fd641a5cf2"
  - track: "breast"
    set: "validation"
    team: "synthetic"
    model: "improved"
    sha256: "840c0a27679091528ab1173c9d2707c3455a927c2d0640012bcc697a2a895421"
    pushed_for: "33cee88c47f93ccca69d56e6373a627f5890090c809d36f8b0c2e7fd641a5cf2"
  - track: "chest_xray"
    set: "validation"
    team: "synthetic"
    model: "baseline"
    sha256: "124545d2ffa00b8a6b824d1dbca15c9b90846841da1ac2f30820d19f9d8674c6"
    pushed_for: "591449e61cac1d1c50a50e671c3694e948b56eddc6acf44ca49a090e080d9754"
  - track: "chest_xray"
    set: "validation"
    team: "synthetic"
    model: "improved"
    sha256: "44c9d62486e3f055b231da7c9179ca192bd5558e67be19db740904f207de1873"
    pushed_for: "591449e61cac1d1c50a50e671c3694e948b56eddc6acf44ca49a090e080d9754"
  - track: "kidney"
    set: "validation"
    team: "synthetic"
    model: "baseline"
    sha256: "c450d1df72adca1157b8c3220325efdec6ee4f1724d1317b156ea8b98d6bdfd8"
    pushed_for: "b9500a9bb87015cdf921abeac29282c19a2a4e63844915e7f6db46f06d7689df"
  - track: "kidney"
    set: "validation"
    team: "synthetic"
    model: "improved"
    sha256: "773b5311b20c59f282d86747c0986bdc343ecca9b6cbc57bbe5930a34f957d23"
    pushed_for: "b9500a9bb87015cdf921abeac29282c19a2a4e63844915e7f6db46f06d7689df"
  - track: "liver_metastases"
    set: "validation"
    team: "synthetic"
    model: "baseline"
    sha256: "757d545e6fa251a4aafd0da01979509b6d8709cbcdc7f38e661d796cde5e8bc5"
    pushed_for: "b08864b1413cc3163083c3451cf56c66e0c302068a243f7595473c2c86ca1b7e"
    number: 10
  - track: "liver_metastases"
    set: "validation"
    team: "synthetic"
    model: "improved"
    sha256: "77c2f6d53a1bdc235d6498d1290ecc4725eba66c2ae73f31e4c3edf9fbd6b0d1"
    pushed_for: "b08864b1413cc3163083c3451cf56c66e0c302068a243f7595473c2c86ca1b7e"
    number: 10
  - track: "lung"
    set: "validation"
    team: "synthetic"
    model: "baseline"
    sha256: "141402f067a82f51fc19b3e3ea3aad9ef8fde134288fa96056f3b0f6e2e11f90"
    pushed_for: "3030a48e23b3b1a564c8daf8458de49afc9f3a61560b14ffff776cfbec1c827d"
  - track: "lung"
    set: "validation"
    team: "synthetic"
    model: "improved"
    sha256: "227ba392e100ae88d50144e19a067996e45edd244a53e937bb085a8dbaf73dc5"
    pushed_for: "3030a48e23b3b1a564c8daf8458de49afc9f3a61560b14ffff776cfbec1c827d"
  - track: "masks"
    set: "validation"
    team: "synthetic"
    model: "baseline"
    sha256: "864ac54066931e42405db720903c85893bd49d84dbbdbe185193cac00ba42321"
    pushed_for: "8803fc5342f9d1b50416e2952f27d6e33f8cf2340f250f7915389c4bdd39bf0a"
  - track: "masks"
    set: "validation"
    team: "synthetic"
    model: "improved"
    sha256: "f174c010a7181fe8e8a9ae016f10d8af32f43a41fc68b551978d5f58c2c4a860"
    pushed_for: "8803fc5342f9d1b50416e2952f27d6e33f8cf2340f250f7915389c4bdd39bf0a"
  - track: "prostate"
    set: "validation"
    team: "synthetic"
    model: "baseline"
    sha256: "b917ed86d24a4f3ee3e40d722bedb49a6b02a1956091cfbf67e81536aefb8833"
    pushed_for: "4a3aa8fce900ae61af82da4735d2f14c9a5ed09dfd718a24eaf3373a50849a42"
  - track: "prostate"
    set: "validation"
    team: "synthetic"
    model: "improved"
    sha256: "d2389a08c3205fd018c036cf4a80c6d951672c516180b4433fb55cc5b0f78fce"
    pushed_for: "4a3aa8fce900ae61af82da4735d2f14c9a5ed09dfd718a24eaf3373a50849a42"
  - track: "thyroid"
    set: "validation"
    team: "synthetic"
    model: "baseline"
    sha256: "06798a2d6bcbd549d0a8c2454a918ef49b79eea1beb48964cbaaef67eb66690e"
    pushed_for: "429d936cd29b63ffbbc5277eb3fb34fba12da93225f216815b1fee8a064d055c"
  - track: "thyroid"
    set: "validation"
    team: "synthetic"
    model: "improved"
    sha256: "93ed52a563048d41be0ad644e741fbbd537f034d9008f958494cfe6348e3b5ed"
    pushed_for: "429d936cd29b63ffbbc5277eb3fb34fba12da93225f216815b1fee8a064d055c"

"""What a page says in the place of an option, or of advice that only a terminal could follow."""

from lesionscore.messages import Message

# By each option's flag. An option that is named in a rewording below gets its title too.
SETTING_TITLES = {
    "cases": Message("Table of cases"),
    "like": Message("Images, or a table of their sizes"),
    "reference": Message("COCO annotations"),
    "series": Message("Table of cases"),
    "map": Message("Other names"),
    "column": Message("Columns"),
    "case-column": Message("Columns"),
    "coordinates": Message("Coordinates"),
    "as-given": Message("Score them as they are"),
    "threshold": Message("Threshold"),
    "threshold-of": Message("Thresholds of single findings"),
    "spacing": Message("Pixel size in mm"),
    "encoding": Message("Encoding of the text"),
    "zip-encoding": Message("Encoding of the zip's names"),
    "by": Message("What one lesion is"),
    "only": Message("Take only these labels"),
    "ignore": Message("Value of unannotated voxels"),
    "name": Message("How the files are named"),
    "colour": Message("Colours"),
    "section": Message("Which list to take"),
    "box-mode": Message("Form of the boxes"),
    "reason": Message("Reason"),
    "vouch": Message("They are other patients"),
    "seal": Message("Seal the package first"),
    "patient-ids": Message("Keep the patients' ids as they are"),
    "track": Message("Track"),
    "set": Message("Set"),
    "model": Message("Model"),
    "leave-out": Message("Leave out the cases that cannot be read"),
    "lesions": Message("Table of lesions"),
    "standalone": Message("The model's name"),
    "baseline": Message("Baseline"),
    "model-threshold": Message("The model's threshold"),
}
# By the template of each message. Both take the same facts.
REWORDED: dict[str, str] = {
    Message("say what it means, with --map '{cell}=VALUE'").template: Message(
        "under --map, write {cell}= and then the value that it means"
    ),
    Message("name it with --column {column}=THEIRS").template: Message("say which column that is"),
    Message("add --zip-encoding gbk, or give the unpacked folder").template: Message(
        "choose GBK under --zip-encoding, or upload the unpacked folder"
    ),
    Message(
        "save it as UTF-8 (in Excel: CSV UTF-8), or name its encoding, such as `encoding: gbk` or "
        "`encoding: utf-16` in package.yaml or submission.yaml, or --encoding on the command line"
    ).template: Message("choose its encoding under --encoding, or save it as an Excel workbook"),
    Message(
        "add that header; or, for a plain table, name the ids' column with --column case_id=THEIRS"
    ).template: Message("add that header, or say which column has the cases' ids"),
    Message(
        "rename {others} to confidence, or give --column confidence={others}"
    ).template: Message("say that the column {others} is the confidence"),
    Message("map one, such as --column x=SOURCE").template: Message(
        "say which columns hold the coordinates"
    ),
    Message("add --map '{name}=CLASS' with {drop}, {ignore} or one of {classes}").template: Message(
        "say which class {name} is"
    ),
    Message("{fix}; for plain files, give {option}").template: Message("{fix}; or change {option}"),
    Message("{fix}. To score them as they are, give --as-given").template: Message(
        "{fix}. If they are right as they are, choose --as-given"
    ),
    Message(
        "rename them; where a --map has given them these names, correct that map"
    ).template: Message("rename them"),
    Message("--map names {name!r}, which the source does not have.").template: Message(
        "Another name was given for {name!r}, which these files do not have."
    ),
    Message(
        "Only cases in this table are listed. Give the lesion-free ones with --cases."
    ).template: Message(
        "Only the cases in this table are listed. To include those without a lesion, upload it "
        "again with a --cases."
    ),
    Message("--cases does not list it").template: Message("the table of cases does not list it"),
    Message("its status is {status}, against --reviewed").template: Message(
        "its status is {status}"
    ),
    Message(
        "its own status column says that it is not reviewed, against --reviewed"
    ).template: Message("its own status column says that it is not reviewed"),
    Message("give the coordinates in mm, or the images with --like").template: Message(
        "give the coordinates in mm, or ask a manager to add the set's images"
    ),
    Message(
        "Its coordinates cannot be checked against hidden labels. If the validation set needed an "
        "option, such as --coordinates ras, give the same one here."
    ).template: Message(
        "Its coordinates cannot be checked against hidden labels. Make sure that they are read as "
        "they were on the validation set."
    ),
    Message(
        "The {track} track does not take the geometry of {title}. Choose another --track."
    ).template: Message("The track {track} does not take {title}. Its page says what to upload."),
    Message("check the path; or name its kind with --from: {kinds}").template: Message(
        "upload the folder that holds the masks, or a table; the set's page has an example"
    ),
    Message("give --track: {names}").template: Message("choose the track"),
    Message("give --model NAME for predictions, or --reviewed for labels").template: Message(
        "name the model, or say that these are labels"
    ),
    Message("give --set validation or --set test").template: Message("choose the set"),
    Message("run `lesionscore seal`").template: Message(
        "if it is right as it is now, choose --seal"
    ),
    Message("run `lesionscore seal` under the right rules").template: Message(
        "if it is right as it is now, choose --seal"
    ),
    Message("add it; `lesionscore template TRACK` writes one").template: Message(
        "add it, or upload the plain files without their folder's version"
    ),
    Message("add one; `lesionscore template TRACK` writes both").template: Message(
        "add one; the set's page has an example"
    ),
    Message(
        "save one label map; for a 3D Slicer file with layers, use `lesionscore import slicer`"
    ).template: Message("save one label map"),
    Message(
        "run `lesionscore threshold` on the validation set, and write what it gives"
    ).template: Message(
        "choose the threshold on the page of this model's upload to the validation set"
    ),
    Message("write `threshold: {threshold}`").template: Message(
        "have the files read again, with {threshold} under --threshold"
    ),
    Message(
        "The {track} track has been frozen since {time}: its official example changed. Its lead "
        "runs `lesionscore unfreeze {track}`."
    ).template: Message(
        "The track {track} has been frozen since {time}: its official example changed. A lead can "
        "unfreeze it."
    ),
    Message("if you mean it, record why with --reason").template: Message(
        "if you mean it, give a reason"
    ),
    Message("record why with --reason").template: Message("give a reason"),
    Message("Say why with --reason. It goes to the ledger.").template: Message(
        "Give a reason. It is recorded."
    ),
    Message("To retire it, record why with --reason: {causes}.").template: Message(
        "To retire it, give a reason: {causes}."
    ),
    Message(
        "{track} was registered on {time}. An amendment needs --reason, and the report will show "
        "it."
    ).template: Message(
        "{track} was registered on {time}. An amendment needs a reason, and the report will show "
        "it."
    ),
    Message(
        "keep each case in one split; if these are other patients, say so with --reason"
    ).template: Message("keep each case in one split; if these are other patients, choose --vouch"),
    Message(
        "push from a clone with the hidden remote, or vouch for it with --reason"
    ).template: Message("if the two splits share no patient, choose --vouch"),
    Message("keep each case in one split; import test labels with --set test").template: Message(
        "keep each case in one split"
    ),
    Message(
        "; if test labels were pushed there, `lesionscore erase` removes them"
    ).template: Message("; if test labels were published there, tell whoever runs the server"),
    Message("delete your copy; `lesionscore pull` brings what remains").template: Message(
        "delete your copy"
    ),
    Message(
        "No stored version has that case. Check the id. If release 0.2.0 has erased it, add "
        "--track, and it will be refused from now on."
    ).template: Message("No stored version has that case. Check the id."),
    Message("Give the name of a version, or --case and an id.").template: Message(
        "Give the case's id."
    ),
    Message(
        "A worker was killed, perhaps for memory. Run again with fewer --workers."
    ).template: Message("The server ran out of memory."),
    Message(
        "The machine ran out of memory. Use fewer --workers, or split the input."
    ).template: Message("The server ran out of memory."),
    Message("There is no account {name!r}. `lesionscore user list` shows them.").template: Message(
        "There is no account {name!r}."
    ),
    Message("There is no such queue. `lesionscore review list` shows them.").template: Message(
        "There is no such queue."
    ),
    Message("have it renamed, or accept that with --reason").template: Message(
        "have it renamed, or give a reason to accept that"
    ),
    Message("have it restored, or accept that with --reason").template: Message(
        "have it restored, or give a reason to accept that"
    ),
    Message(
        "The cases are those that the two tables name. If others have no lesion and no "
        "prediction, list them all with --cases."
    ).template: Message(
        "The cases are those that the two tables name. If others have no lesion and no "
        "prediction, list them all in a table of cases."
    ),
    Message("push the package first, or correct `track` and `set`").template: Message(
        "choose another track or set, or ask a manager for its labels"
    ),
    Message(
        "{path} already exists. To change its rules, copy v1.yaml to v2.yaml; or choose another "
        "name."
    ).template: Message("A task of this name exists already. Choose another name."),
    Message("{file}: {cause}. {fix}, then run the command again.").template: Message(
        "{file}: {cause}. {fix}."
    ),
    Message("Nothing was pushed, and no look at the test set has been used.").template: Message(
        "It was not submitted, and no look at the test set has been used."
    ),
    Message("give mm, or pixels with `units: px`").template: Message(
        "check the unit under --coordinates"
    ),
    Message("write `units: px` in submission.yaml").template: Message("convert them to mm"),
    Message(
        "give spacing_x and spacing_y (and in 3-D spacing_z) in the package's cases table; or, "
        "for plain files, give the images with --like"
    ).template: Message(
        "give mm; or have a manager add the set's images, or each case's pixel size to the table "
        "of cases"
    ),
    Message(
        "correct the id; or remove its rows; or add the case to the cases table"
    ).template: Message(
        "correct the id or remove the case. In labels, you may add it to the table of cases"
    ),
    Message(
        "{without_rows} of the cases have no row, and count as having no finding. If your model "
        "has not processed them all, stop here, and add a cases table."
    ).template: Message(
        "{without_rows} of the cases have no row, and count as having no finding. If your model "
        "has not processed them all, stop here."
    ),
    Message("the column {column} is missing (it has {present})").template: Message(
        "no column is read as {column}. These are read: {present}"
    ),
    Message("make the draft again, or a new queue").template: Message(
        "upload it again, or make a review's draft again"
    ),
    Message("put each reader's lesions and masks in readers/<name>/").template: Message(
        "choose another source, since these labels came without each reader's own version"
    ),
    Message("check the path").template: Message("check what you chose"),
    Message(
        "The predictions seem to be in another convention than the reference, so these figures "
        "may say little of the model. `check --package` names the cause (FIT-3)."
    ).template: Message(
        "The predictions seem to be in another convention than the reference, so these figures "
        "may say little of the model (FIT-3)."
    ),
}

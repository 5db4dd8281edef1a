"""What each alert says, in any language. No text holds a case id or a typed reason."""

from typing import NamedTuple

from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.repository.storage import entries
from lesionscore.repository.storage.layout import CODE
from lesionscore.repository.storage.ledger import BY_PUSH
from lesionscore.scoring.results.words import number

OVERRIDES: dict[entries.Override, str] = {
    "someone_elses": Message("It was someone else's."),
    "other_team": Message("It is under another team's name."),
    "older_labels": Message("The labels are now older ones."),
    "older_rules": Message("The rules are now older ones."),
    "unchecked_split": Message(
        "It was not checked against the other split, so it may hold test labels."
    ),
}
GATE_WORDS = (Message("push"), Message("pipeline"))
REJECTION_TITLES = {
    "package": Message("a package was rejected"),
    "submission": Message("a submission was rejected"),
}


class AlertText(NamedTuple):
    """One alert, and the team that it concerns, if any."""

    title: str
    body: str
    team: str = ""


class Speaker:
    """Words alerts in one language."""

    def __init__(self, language: str) -> None:
        self.say = Words(language)

    def words(self, title: str, body: str, team: str = "", **facts: object) -> AlertText:
        """An alert from two texts of the catalogue."""
        return AlertText(self.say(title), self.say(body, **facts), team)

    def of(self, entry: entries.Entry) -> AlertText | None:
        """The alert for a ledger entry, if it is worth one."""
        match entry:
            case entries.Rejection():
                return self._of_rejection(entry)
            case entries.ScoreRecorded(changed=True):
                return self.words(
                    Message("a score changed"),
                    Message(
                        "{unit} on {package}: {metric} is still {value}, but other figures changed."
                    )
                    if number(entry.before) == number(entry.value)
                    else Message("{unit} on {package}: {metric} was {before} and is {value}."),
                    unit=entry.result_path,
                    package=entry.package,
                    metric=entry.metric,
                    before=number(entry.before),
                    value=number(entry.value),
                )
            case entries.Fall():
                return self.of_fall(entry)
            case entries.ModelFailed():
                body = Message(
                    "{unit} failed. Its log is in its details, and the next run tries it again."
                )
                return self.words(
                    Message("a model could not be scored"), body, entry.team, unit=entry.result_path
                )
            case entries.PackagePushed() | entries.SubmissionPushed() | entries.Retirement():
                return self._of_override(entry) if entry.overrides else None
            case entries.LookGranted():
                body = Message(
                    "{actor} gave {name} one more look at the {set} set. The ledger has the reason."
                )
                if entry.restores:
                    body = Message(
                        "{actor} brought back an earlier look of {name} at the {set} set."
                    )
                facts = {"actor": entry.actor, "name": entry.team, "set": entry.set}
                return self.words(Message("a look was granted"), body, entry.team, **facts)
            case entries.SettingsPublished():
                body = Message(
                    "{actor} published {files}.", actor=entry.actor, files=", ".join(entry.files)
                )
                if any(name.partition("/")[0] in CODE for name in entry.files):
                    body += " " + Message(
                        "A clone with the test labels runs the new code after "
                        "`lesionscore settings approve`."
                    )
                return self.words(Message("the settings changed"), body)
            case entries.Erasure():
                return self.words(
                    Message("data was erased"),
                    Message(
                        "{actor} erased {name} from {count} stored folders. Run `lesionscore "
                        "pull` in every clone."
                    ),
                    actor=entry.actor,
                    name=entry.name or self.say("a case"),
                    count=len(entry.folders),
                )
        return self._of_example(entry)

    def of_fall(self, entry: entries.Fall) -> AlertText:
        """A period's figure, beside the baseline's."""
        return self.words(
            Message("a period differs from the baseline"),
            Message("{unit}: {metric} was {before} in {baseline}, and is {value} in {period}."),
            entry.team,
            unit=entry.result_path,
            metric=entry.metric,
            before=number(entry.before),
            baseline=entry.baseline,
            value=number(entry.value),
            period=entry.period,
        )

    def _of_example(self, entry: entries.Entry) -> AlertText | None:
        match entry:
            case entries.Freeze():
                title = Message("the official example changed, and the track is frozen")
                body = Message("{change} It passes our format check.")
                if not entry.passes:
                    body = Message("{change} It fails our format check: {codes}.")
                change = self.say.message(entry.change)
                return self.words(title, body, change=change, codes=", ".join(entry.codes))
            case entries.Unfreeze():
                hours = f"{entry.downtime_seconds / 3600:.1f}"
                return self.words(
                    Message("unfrozen"), Message("It was frozen for {hours} hours."), hours=hours
                )
            case entries.Unreachable():
                body = Message("{cause}. Until it can, a change would go unseen.")
                return self.words(
                    Message("the official example cannot be reached"),
                    body,
                    cause=self.say.message(entry.cause),
                )
        return None

    def _of_rejection(self, entry: entries.Rejection) -> AlertText:
        return self.words(
            REJECTION_TITLES[entry.of],
            Message(
                "{name}, sent by {sender}, was refused at {time} by {gate}. Codes: {codes}. "
                "Content: {content}."
            ),
            entry.team,
            name=entry.name or self.say("A folder"),
            sender=entry.sender or self.say("someone"),
            time=entry.time,
            gate=self.say(entry.by or BY_PUSH),
            codes=", ".join(entry.codes),
            content=entry.sha256[:12],
        )

    def _of_override(
        self, entry: entries.PackagePushed | entries.SubmissionPushed | entries.Retirement
    ) -> AlertText:
        body = Message("{actor} pushed {name}. {how} The ledger has the reason.")
        team = ""
        if isinstance(entry, entries.SubmissionPushed):
            name = f"{entry.set}/{entry.team}/{entry.model}"
            team = entry.team
        else:
            name = entry.name
        if isinstance(entry, entries.Retirement):
            body = Message("{actor} retired {name}. {how}")
            team = entry.team
        how = self.say.sentences(OVERRIDES[kind] for kind in entry.overrides)
        title = Message("current work was overridden")
        return self.words(title, body, team, actor=entry.actor, name=name, how=how)

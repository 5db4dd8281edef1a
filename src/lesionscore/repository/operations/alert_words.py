"""What each alert says, in English and Chinese. No text holds a case id or a typed reason."""

import re
from typing import NamedTuple

from lesionscore.repository.records import entries
from lesionscore.repository.records.ledger import BY_PUSH
from lesionscore.repository.storage.layout import CODE
from lesionscore.scoring.words import number

CHINESE = {
    "a package was rejected": "标注包被拒收",
    "a submission was rejected": "提交被拒收",
    "{name}, sent by {sender}, was refused at {time} by {gate}. Codes: {codes}. "
    "Content: {content}.": (
        "{sender} 推送的 {name} 于 {time} 被{gate}拒收。代码：{codes}。内容：{content}。"
    ),
    "A folder": "一个文件夹",
    "someone": "某人",
    "push": "推送检查",
    "the pipeline": "流水线",
    "a score changed": "得分有变化",
    "{unit} on {package}: {metric} was {before} and is {value}.": (
        "{unit}（{package}）：{metric} 原为 {before}，现为 {value}。"
    ),
    "a model could not be scored": "有模型无法评分",
    "{unit} failed. Its log is in its details, and the next run tries it again.": (
        "{unit} 评分失败。日志在其 details 文件夹中，下次运行会重试。"
    ),
    "the official example changed, and the track is frozen": "官方样例已变化，赛道已冻结",
    "{change} It passes our format check.": "{change} 样例通过了格式检查。",
    "{change} It fails our format check: {codes}.": "{change} 样例未通过格式检查：{codes}。",
    "unfrozen": "已解冻",
    "It was frozen for {hours} hours.": "共冻结 {hours} 小时。",
    "the official example cannot be reached": "无法获取官方样例",
    "{cause}. Until it can, a change would go unseen.": "{cause}。恢复之前，样例的变化不会被发现。",
    "current work was overridden": "现行内容被替换",
    "{actor} pushed {name}. {how} The ledger has the reason.": (
        "{actor} 推送了 {name}。{how}理由见台账。"
    ),
    "{actor} retired {name}. {how}": "{actor} 撤下了 {name}。{how}",
    "It was someone else's.": "原内容由他人推送。",
    "It is under another team's name.": "使用了其他团队的名称。",
    "The labels are now older ones.": "标注退回到了较早的版本。",
    "The rules are now older ones.": "规则退回到了较早的版本。",
    "It was not checked against the other split, so it may hold test labels.": (
        "未与另一数据集核对，其中可能含有测试集标注。"
    ),
    "{unit} on {package}: {metric} is still {value}, but other figures changed.": (
        "{unit}（{package}）：{metric} 仍为 {value}，但其他指标有变化。"
    ),
    "the settings changed": "设置已更改",
    "{actor} published {files}.": "{actor} 发布了 {files}。",
    "{actor} published {files}. A clone with the test labels runs the new code after "
    "`lesionscore settings approve`.": (
        "{actor} 发布了 {files}。"
        "持有测试集标注的克隆须先执行 `lesionscore settings approve`，才会运行新代码。"
    ),
    "data was erased": "数据已删除",
    "a case": "一个病例",
    "{actor} erased {name} from {count} stored folders. Run `lesionscore pull` in every clone.": (
        "{actor} 从 {count} 个已存文件夹中删除了{name}。请在每个克隆中执行 `lesionscore pull`。"
    ),
    "a run failed": "运行失败",
    "A remote did not answer, or failed. No run has ended well since {time}.": (
        "远程存储无响应或出错。自 {time} 起没有成功的运行。"
    ),
    "Its log gives the cause. No run has ended well since {time}.": (
        "原因见运行日志。自 {time} 起没有成功的运行。"
    ),
    "a run is overdue": "运行已逾期",
    "No run has ended well since {time}. Check the server.": (
        "自 {time} 起没有成功的运行。请检查服务器。"
    ),
    "changed code is waiting": "有代码等待批准",
    "The server runs the code that was last approved. Run `lesionscore settings approve` there.": (
        "服务器仍在运行上次批准的代码。请在服务器上执行 `lesionscore settings approve`。"
    ),
}
OVERRIDES: dict[entries.Override, str] = {
    "someone_elses": "It was someone else's.",
    "other_team": "It is under another team's name.",
    "older_labels": "The labels are now older ones.",
    "older_rules": "The rules are now older ones.",
    "unchecked_split": "It was not checked against the other split, so it may hold test labels.",
}
# The ledger keeps an example's change as English text.
CHANGE_IN_CHINESE = {
    r"Files: (\d+) added, (\d+) removed, (\d+) changed\.": r"文件：新增 \1，删除 \2，修改 \3。",
    "Fields added: ": "新增字段：",
    "Fields removed: ": "删除字段：",
}


class Words(NamedTuple):
    """One alert, and the team that it concerns, if any."""

    title: str
    body: str
    team: str = ""


class Speaker:
    """Words alerts in one language."""

    def __init__(self, language: str) -> None:
        self._is_chinese = language == "zh"

    def say(self, text: str, **facts: object) -> str:
        """A text of `CHINESE`, filled in."""
        return (CHINESE[text] if self._is_chinese else text).format(**facts)

    def words(self, title: str, body: str, team: str = "", **facts: object) -> Words:
        """An alert from two texts of `CHINESE`."""
        return Words(self.say(title), self.say(body, **facts), team)

    def of(self, entry: entries.Entry) -> Words | None:
        """The alert for a ledger entry, if it is worth one."""
        match entry:
            case entries.Rejection():
                return self._of_rejection(entry)
            case entries.ScoreRecorded(changed=True):
                return self.words(
                    "a score changed",
                    "{unit} on {package}: {metric} is still {value}, but other figures changed."
                    if number(entry.before) == number(entry.value)
                    else "{unit} on {package}: {metric} was {before} and is {value}.",
                    unit=entry.unit,
                    package=entry.package,
                    metric=entry.metric,
                    before=number(entry.before),
                    value=number(entry.value),
                )
            case entries.ModelFailed():
                body = "{unit} failed. Its log is in its details, and the next run tries it again."
                return self.words("a model could not be scored", body, entry.team, unit=entry.unit)
            case entries.PackagePushed() | entries.SubmissionPushed() | entries.Retirement():
                return self._of_override(entry) if entry.overrides else None
            case entries.SettingsPublished():
                body = "{actor} published {files}."
                if any(name.partition("/")[0] in CODE for name in entry.files):
                    body += (
                        " A clone with the test labels runs the new code after "
                        "`lesionscore settings approve`."
                    )
                files = ", ".join(entry.files)
                return self.words("the settings changed", body, actor=entry.actor, files=files)
            case entries.Erasure():
                return self.words(
                    "data was erased",
                    "{actor} erased {name} from {count} stored folders. "
                    "Run `lesionscore pull` in every clone.",
                    actor=entry.actor,
                    name=entry.name or self.say("a case"),
                    count=len(entry.folders),
                )
        return self._of_example(entry)

    def _of_example(self, entry: entries.Entry) -> Words | None:
        match entry:
            case entries.Freeze():
                title = "the official example changed, and the track is frozen"
                body = "{change} It passes our format check."
                if not entry.passes:
                    body = "{change} It fails our format check: {codes}."
                change = entry.change
                for english, chinese in CHANGE_IN_CHINESE.items() if self._is_chinese else ():
                    change = re.sub(english, chinese, change)
                return self.words(title, body, change=change, codes=", ".join(entry.codes))
            case entries.Unfreeze():
                hours = f"{entry.downtime_seconds / 3600:.1f}"
                return self.words("unfrozen", "It was frozen for {hours} hours.", hours=hours)
            case entries.Unreachable():
                body = "{cause}. Until it can, a change would go unseen."
                return self.words("the official example cannot be reached", body, cause=entry.cause)
        return None

    def _of_rejection(self, entry: entries.Rejection) -> Words:
        return self.words(
            f"a {entry.of} was rejected",
            "{name}, sent by {sender}, was refused at {time} by {gate}. Codes: {codes}. "
            "Content: {content}.",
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
    ) -> Words:
        body, team = "{actor} pushed {name}. {how} The ledger has the reason.", ""
        if isinstance(entry, entries.SubmissionPushed):
            name, team = f"{entry.set}/{entry.team}/{entry.model}", entry.team
        else:
            name = entry.name
        if isinstance(entry, entries.Retirement):
            body, team = "{actor} retired {name}. {how}", entry.team
        how = " ".join(self.say(OVERRIDES[kind]) for kind in entry.overrides)
        title = "current work was overridden"
        return self.words(title, body, team, actor=entry.actor, name=name, how=how)

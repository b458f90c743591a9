"""All the listening doors as one worker. A door's library is imported only if it is configured."""

from filterd.config import Config
from filterd.doors.judge import Judge
from filterd.doors.listeners import Door, Listeners
from filterd.engine import Engine


class Doors:
    name = "listeners"

    def __init__(self, engine: Engine, dry_run: bool) -> None:
        self._judge, self._listeners = Judge(engine, dry_run), Listeners()
        self._names: set[str] = set()

    def configure(self, config: Config) -> None:
        """Raises FilterdError, and then the doors are as they were."""
        doors: list[Door] = []
        if config.smtp:
            from filterd.smtp.incoming import IncomingDoor

            doors.append(IncomingDoor(config, self._judge))
        if config.submission:
            from filterd.smtp.submission import SubmissionDoor

            doors.append(SubmissionDoor(config.submission, self._judge))
        if config.spamd:
            from filterd.spamd import SpamdDoor

            doors.append(SpamdDoor(config.spamd, self._judge))
        if config.web:
            from filterd.web.door import WebDoor

            doors.append(WebDoor(config, self._judge))
        self._listeners.serve(doors)
        names = {door.name for door in doors}
        for name in self._names - names:
            self._judge.recorder.report(name, None)
        for name in names:
            self._judge.recorder.report(name, "")
        self._names = names

    def start(self) -> None:
        self._judge.recorder.start()
        self._listeners.start()

    def stop(self) -> None:
        self._listeners.stop()

    def join(self, timeout: float | None = None) -> None:
        self._listeners.join(timeout)
        self._judge.close()

    def stuck(self) -> bool:
        return self._listeners.stuck() or self._judge.stuck()

"""Runs the commands on one recording, with the period and memory that it was opened with."""

from collections.abc import Callable, Mapping

from ._flags import Filters, Location, Period, flags, location, refuse_others
from ._result import Result
from ._session import Output, Session

Options = Mapping[str, object]
WHOLE: Period = {"since": None, "until": None}


class Commands:
    def __init__(self, path: Location, period: Period, memory: str | int | None) -> None:
        self.path, self.period, self._memory = location(path), period, memory
        arguments = self._arguments({})
        self.session = Session()
        try:
            self.session.start(lambda native: native.open(arguments)).finish()
        except BaseException:
            self.session.close()
            raise

    def sql(self, method: str, query: str, period: Options) -> Result:
        refuse_others(period, Period.__optional_keys__, method)
        arguments = self._arguments(period)

        def start(is_repeat: bool = True) -> Output:
            return self.session.start(lambda native: native.sql(arguments, query, is_repeat))

        return Result(start(is_repeat=False), start, lambda: query)

    def rows(self, command: str, filters: Options, **options: object) -> Result:
        return self.result(self.words(command, filters, **options))

    def result(self, words: list[str], *, has_sql: bool = True) -> Result:
        return Result(self.start(words), lambda: self.start(words), self.sql_of(words) if has_sql else None)

    def words(self, command: str, filters: Options, **options: object) -> list[str]:
        refuse_others(filters, Filters.__optional_keys__, command)
        # A moment takes the place of the period, but for a comparison, in which it divides that.
        is_moment = options.get("at") is not None and command != "compare"
        return [command, *self._arguments({**(WHOLE if is_moment else {}), **filters, **options})]

    def start(self, words: list[str]) -> Output:
        return self.session.start(lambda native: native.run(words))

    def sql_of(self, words: list[str]) -> Callable[[], str]:
        return lambda: self.start([*words, "--show-sql"]).finish()

    def _arguments(self, options: Options) -> list[str]:
        return [self.path, *flags({**self.period, "memory": self._memory, **options})]

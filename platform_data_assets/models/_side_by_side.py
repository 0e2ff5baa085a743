"""Builds the SQL models of one mapping two at a time, each as soon as those that it reads are built.

On small inputs DuckDB plans for as long as it runs, and plans on one thread. So a second database is what
puts a second core to use.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from graphlib import TopologicalSorter

from platform_data_assets.config._models.sql_model import SqlModel
from platform_data_assets.config._models.web_model import AnyModel
from platform_data_assets.config._models.web_options import CustomModule
from platform_data_assets.errors import PlatformDataError
from platform_data_assets.models.context import ModelRun

Definition = CustomModule | SqlModel

_MOST_AT_ONCE = 2
_LARGE_TABLE_ROWS = 40_000
_SECONDS_BETWEEN_INTERRUPTS = 0.1


def build_side_by_side(
    context: ModelRun, definitions: Sequence[Definition], build: Callable[[ModelRun, Definition], bool]
) -> None:
    """The result is that of building them in their order. Once `build` gives False, no more are begun."""
    needs = _needs(context.mapping, definitions)
    graph, chain = TopologicalSorter(needs), _longest_chains(needs)
    graph.prepare()
    idle = [*(context.twin(number) for number in range(1, _at_once(context, definitions))), context]
    ready: list[int] = []
    busy: dict[Future[bool], tuple[int, ModelRun]] = {}
    goes_on = True
    with ThreadPoolExecutor(len(idle), "model") as pool:
        try:
            while busy or (goes_on and graph.is_active()):
                ready = sorted([*ready, *graph.get_ready()], key=lambda each: (-chain[each], each))
                while goes_on and ready and idle:
                    number, worker = ready.pop(0), idle.pop()
                    busy[pool.submit(build, worker, definitions[number])] = number, worker
                # On Windows, Ctrl-C does not end a wait that has no limit.
                for future in wait(busy, _SECONDS_BETWEEN_INTERRUPTS, FIRST_COMPLETED).done:
                    number, worker = busy.pop(future)
                    goes_on &= future.result()
                    graph.done(number)
                    idle.append(worker)
        finally:
            # After Ctrl-C or an unexpected error. Between two statements there is nothing to interrupt.
            while running := wait(busy, timeout=_SECONDS_BETWEEN_INTERRUPTS).not_done:
                for future in running:
                    busy[future][1].interrupt()


def _at_once(context: ModelRun, definitions: Sequence[Definition]) -> int:
    """One, if a large table of another stage is read whole: each thread keeps its memory for a while."""
    if len(definitions) < 2:
        return 1
    reads = (read for each in definitions for read in each.reads if read.is_outside)
    whole = {read.table for read in reads if not (read.by or read.during)}
    # The model that reads such a table meets the failure again, and reports it.
    with suppress(PlatformDataError):
        for view in filter(None, map(context.find, whole)):
            if view.rows > _LARGE_TABLE_ROWS and not view.paths.folder.startswith("models/"):
                return 1
    return min(os.cpu_count() or 1, _MOST_AT_ONCE)


def _needs(mapping: AnyModel, definitions: Sequence[Definition]) -> dict[int, list[int]]:
    """By position, the earlier ones that each reads or is read by. Schemas are ignored, to be safe."""
    gives = [{_bare(each.name), _bare(mapping.table(each.name))} for each in definitions]
    reads = [{_bare(read.table) for read in each.reads} for each in definitions]

    def must_precede(earlier: int, later: int) -> bool:
        # A custom module must not get the macros of the SQL models.
        kinds_differ = type(definitions[earlier]) is CustomModule and isinstance(definitions[later], SqlModel)
        return kinds_differ or bool(gives[earlier] & reads[later] or gives[later] & reads[earlier])

    return {later: [n for n in range(later) if must_precede(n, later)] for later in range(len(definitions))}


def _bare(table: str) -> str:
    return table.rpartition(".")[2].lower()


def _longest_chains(needs: dict[int, list[int]]) -> dict[int, int]:
    """How many must follow each one in turn. The longest chain decides when all are done."""
    chain = dict.fromkeys(needs, 0)
    for later in reversed(needs):
        for earlier in needs[later]:
            chain[earlier] = max(chain[earlier], chain[later] + 1)
    return chain

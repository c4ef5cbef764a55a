"""A network that follows a live log. It is a cache, which is built from the model's history and the snapshot."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from askance.basics.background import giving_way
from askance.basics.columns import NO_TIME
from askance.events.index import HASHED, HistoryIndex, bits, posted_labels, text_tokeniser
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.events.log import Events
from askance.features.graph.event_walks import empty_marks, walk_events, walk_plan
from askance.features.graph.network import (
    ARRIVAL,
    REPORTS,
    Ends,
    Network,
    Nodes,
    reports_of,
    transfers_of,
)
from askance.features.kind import Cells, Online, Records
from askance.schema.cells import key_text
from askance.spec import Feature


class OnlineNetwork(Online):
    """In the snapshot, a value that the history lacks has a hash in place of its node."""

    def __init__(self, ends: Ends, past: HistoryIndex, log: Records, names: Sequence[str] = ()) -> None:
        self.ends, self.past, self.log = ends, past, log
        self.nodes = Nodes.of(past.table, ends, names)
        first = text_tokeniser(self.nodes.sides[0].values)
        self._tokenisers = first, first if ends.is_one_population else text_tokeniser(self.nodes.sides[1].values)
        self._name = f"\x7f{ends} ".encode()
        self._network: Network | None = None
        self._new_nodes: dict[int, int] = {}
        self.last_arrival = 0

    @property
    def network(self) -> Network:
        if self._network is None:
            self._network = self._load()
        return self._network

    def add(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        network = self.network if len(row) else self._network
        transfer = self.transfer(cells, time, arrival)
        self.log.add(self._name, transfer.tobytes())
        if network:
            network.add(self.with_nodes(transfer, adds=True))
            self.last_arrival = arrival
        if len(row):
            self.fill(cells, transfer, row)

    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        self.warm_up()
        self.fill(cells, self.with_nodes(self.transfer(cells, time, arrival), adds=False), row)

    @abstractmethod
    def fill(self, cells: Cells, transfer: np.ndarray, row: np.ndarray) -> None:
        """Write the features of a transfer."""

    def extend(self, events: Events, arrivals: np.ndarray) -> None:
        tokens = []
        for side, key in enumerate(self.ends.keys):
            text = events.table.text(key)
            tokens.append(text.spread([self.token(side, value) for value in giving_way(text.values)], 0, np.int64))
        times = self.sorted_by(events.times)
        self.log.add(self._name, transfers_of(times, arrivals, tokens, events.table, self.ends).tobytes())

    def warm_up(self) -> None:
        _ = self.network

    def evict(self, oldest: int, newest: int) -> None:
        if oldest > newest:
            self._network = None

    def shelf(self, name: object) -> bytes:
        return self._name + str(name).encode()

    def sorted_by(self, times: np.ndarray) -> np.ndarray:
        """Return the times that put events in order. Those of NO_TIME are left out."""
        return times

    def token(self, side: int, text: str | None) -> int:
        return 0 if text is None else self._tokenisers[side](text) + self.nodes.offsets[side]

    def node(self, token: int, adds: bool) -> int:
        """Return a token's node. An unknown one gets a new node, or else the blank one."""
        if token < HASHED:
            return token
        if adds and token not in self._new_nodes:
            self.network.make_room_for(self._new_nodes.setdefault(token, len(self.nodes) + len(self._new_nodes)))
        return self._new_nodes.get(token, 0)

    def transfer(self, cells: Cells, time: int, arrival: int) -> np.ndarray:
        texts = [None if time == NO_TIME else key_text([cells[name] for name in key]) for key in self.ends.keys]
        amount = cells[self.ends.amount] if self.ends.amount else np.nan
        return np.array([time, arrival, self.token(0, texts[0]), self.token(1, texts[1]), bits(amount)])

    def with_nodes(self, transfer: np.ndarray, adds: bool) -> np.ndarray:
        transfer[2:4] = [self.node(token, adds) for token in transfer[2:4].tolist()]
        return transfer

    def labels_among(self, arrivals: np.ndarray) -> LabelLog:
        return NO_LABELS

    def _load(self) -> Network:
        past = self.past
        logged = np.frombuffer(self.log.read(self._name), np.int64).reshape(-1, 5).copy()
        ends = logged[:, 2:4]
        is_new = ends >= HASHED
        hashes, numbers = np.unique(ends[is_new], return_inverse=True)
        ends[is_new] = len(self.nodes) + numbers
        self._new_nodes = {token: node for node, token in enumerate(giving_way(hashes.tolist()), len(self.nodes))}
        self.last_arrival = int(logged[:, ARRIVAL].max(initial=0))
        own = self.sorted_by(past.times), np.arange(-past.size, 0), self.nodes.of_events()
        transfers = np.concatenate([transfers_of(*own, past.table, self.ends), logged])
        reports = reports_of(transfers, self.labels_among(transfers[:, ARRIVAL]))
        return Network(len(self.nodes) + len(hashes), transfers, reports, grows=True)


class OnlineWalks(OnlineNetwork):
    """This gives the graph features of events."""

    def __init__(self, ends: Ends, places: Mapping[Feature, int], past: HistoryIndex, log: Records) -> None:
        super().__init__(ends, past, log)
        self._plan = walk_plan(places, ends)
        self._marks = empty_marks(1)

    def fill(self, cells: Cells, transfer: np.ndarray, row: np.ndarray) -> None:
        network = self.network
        if len(self._marks) < network.nodes:
            self._marks = empty_marks(network.nodes)
        walk_events(network.arrays, self._plan, transfer[None], self._marks, row[None])

    def label(self, cells: Cells, posted: bytes) -> None:
        """A label may overrule the event's earlier ones, so their reports are taken back and made again."""
        arrivals = posted_labels(posted).events
        own = self.shelf(arrivals.item())
        if network := self._network:
            transfer = self.with_nodes(self.transfer(cells, cells[str(self.past.schema.time)], 0), adds=True)[None]
            earlier = self.log.read(own)
            old, new = (self.past.labels_among(arrivals, each) for each in (earlier, earlier + posted))
            taken_back = reports_of(transfer, old)
            taken_back[:, 4:].view(np.float64)[:] *= -1
            for report in (*taken_back, *reports_of(transfer, new)):
                network.add(report, REPORTS)
        self.log.add(own, posted)
        self.log.add(self.shelf("labels"), posted)

    def labels_among(self, arrivals: np.ndarray) -> LabelLog:
        return self.past.labels_among(arrivals, self.log.read(self.shelf("labels")))

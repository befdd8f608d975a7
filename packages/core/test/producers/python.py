# Wrote python.jsonl: python3 python.py > python.jsonl
import json
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from decimal import Decimal


@dataclass
class Event:
    event_id: int | str
    type: str | None = None
    hold_id: str | None = None
    ttl_seconds: int | None = None
    expected: int | None = None
    lines: list | None = None
    sku: str | None = None
    units: float | Decimal | None = None
    location: str | None = None
    created_at: datetime = datetime(2027, 1, 15, 8, tzinfo=timezone.utc)


ID = 1874312097451233281
LINE = {"sku": 4006381333931, "units": Decimal("2.00"), "unit_price": Decimal("9.90")}
EVENTS = [
    Event(ID, sku="théière", units=3.0),
    Event(ID + 1, "hold", "cart-7", lines=[LINE]),
    Event(ID + 2, "confirm", "cart-7"),
    Event(ID + 3, "adjust", sku="mug", units=Decimal(-4), location="york"),
    Event(ID + 4, "count", expected=12, sku="mug", units=9),
    Event("last", "release", "cart-7"),
]

for event in EVENTS:
    print(json.dumps(asdict(event), default=str))
for event in EVENTS:
    data = asdict(event) | {"type": event.type or "reserve"}
    envelope = {"specversion": "1.0", "id": str(data.pop("event_id")), "source": "/shop"}
    print(json.dumps(envelope | {"type": "com.example.stock", "data": data}, default=str, sort_keys=True))

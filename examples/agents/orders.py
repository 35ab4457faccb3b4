"""The functions of support.yaml, over two made-up orders: JSON in, the result out, and a non-zero exit for an error."""

import json
import sys

ORDERS: dict[str, dict[str, str]] = {
    "A-1001": {"item": "A field guide to mosses", "total": "24.00", "status": "shipped"},
    "A-1002": {"item": "An atlas of tides", "total": "41.50", "status": "lost in transit"},
}


def main(action: str) -> None:
    order_id: str = json.load(sys.stdin)["id"]
    if order_id not in ORDERS:
        sys.exit(f"There is no order {order_id}.")
    order = ORDERS[order_id]
    print(json.dumps({"refunded": order["total"]} if action == "refund" else order))


if __name__ == "__main__":
    main(sys.argv[1])

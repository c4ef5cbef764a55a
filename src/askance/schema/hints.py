"""What a column's name suggests about its role."""

import re

_HINTS = {
    "id": "id uuid guid row index ref reference sid txid",
    "time": "time timestamp ts date datetime dt at when epoch",
    "amount": "amount amt price total value cost spend valor monto montant betrag 金额",
    "key": "card cartão cartao tarjeta carte karte 卡号 cliente kunde "
    "pan customer cust user uid account acct client member buyer seller payer payee sender receiver "
    "recipient merchant shop store terminal device ip email phone iban wallet session imei",
    "earlier": "signup birth dob born registered registration opened open joined since first previous prev last",
    "later": "settled settlement updated modified closed resolved reported chargeback refund refunded shipped "
    "delivered reviewed expiry expires exported end",
    "label": "label fraud fraudulent chargeback cbk class target outcome bot y",
    "context": "auction lot listing item product session game match table room thread post campaign",
    "currency": "currency ccy curr moeda moneda devise währung waehrung 币种",
    "latitude": "lat latitude",
    "longitude": "lon lng long longitude",
    "speed": "speed velocity kmh kph mph",
    "heading": "heading direction bearing course",
    "height": "height altitude alt elevation",
    "phone": "phone call calling",
    "count": "count counts n of age days per rate score distinct items",
}


def hints_at(name: str, role: str) -> bool:
    """
    >>> hints_at("OrderAmt", "amount"), hints_at("valid", "id")
    (True, False)
    """
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name)
    return not set(_HINTS[role].split()).isdisjoint(word.casefold() for word in words)

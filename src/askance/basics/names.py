"""Matching column names that are spelled differently, and what a name suggests about a column's role."""

import re
import unicodedata
from collections.abc import Collection

from askance.basics.errors import AskanceError, suggestion

_HINTS = {
    "id": "id uuid guid row index ref reference sid txid 交易号 订单号 流水号 单号",
    "time": "time timestamp ts date datetime dt at when epoch fecha datum 时间 日期",
    "amount": "amount amt price total value cost spend valor monto montant betrag 金额",
    "key": "card cartão cartao tarjeta carte karte 卡号 cliente kunde "
    "pan customer cust user uid account acct client member buyer seller payer payee sender receiver "
    "recipient merchant shop store terminal device ip email phone iban wallet session imei "
    "用户 用户标识 账户 账号 商户 商户号",
    "from": "from src source orig origin originator sender payer debtor buyer 付款方 付款账号 转出账号",
    "to": "to dst dest destination target receiver recipient payee beneficiary creditor seller counterparty "
    "收款方 收款账号 转入账号",
    "earlier": "signup birth dob born registered registration opened open joined since first previous prev last",
    "later": "settled settlement updated modified closed resolved reported chargeback refund refunded shipped "
    "delivered reviewed expiry expires exported end",
    "label": "label fraud fraudulent chargeback cbk class target outcome bot y",
    "context": "auction lot listing item product session game match table room thread post campaign",
    "currency": "currency ccy curr moeda moneda devise währung waehrung 币种",
    "year": "year yr yyyy ano año jahr année 年",
    "month": "month mes mês monat mois 月",
    "day": "day days dia día tag jour 日",
    "hour": "hour hours",
    "minute": "minute minutes",
    "second": "second seconds",
    "week": "week weekday",
    "zone": "zone timezone tz offset 时区",
    "dispute": "dispute disputes disputed chargeback chargebacks",
    "review": "review reviews reviewed verdict verdicts case cases inspection inspections audit",
    "latitude": "lat latitude",
    "longitude": "lon lng long longitude",
    "speed": "speed velocity kmh kph mph",
    "heading": "heading direction bearing course",
    "height": "height altitude alt elevation",
    "phone": "phone call calling",
    "count": "count counts n of age days per rate score distinct items",
}


def is_unnamed(name: str) -> bool:
    """Tell whether this is the index column that a data frame library leaves in a file."""
    return re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__|__UNNAMED__\d+|_duplicated_\d+", name) is not None


def is_decided(name: str) -> bool:
    """Tell whether this is a column that `askance export` adds about its decisions."""
    added = "score|decision|rule|modelversion|letthrough|weight|immature|shadow"
    return re.match(f"askance({added})", header_form(name)) is not None


def find_column(name: str, columns: Collection[str]) -> str | None:
    """Return the column of that name, or else the only one that differs just in case, spaces, - or _."""
    if name in columns:
        return name
    alike = [column for column in columns if header_form(column) == header_form(name)]
    return alike[0] if len(alike) == 1 else None


def require_column(name: str, columns: Collection[str], where: str, purpose: str) -> str:
    if (found := find_column(name, columns)) is None:
        raise AskanceError(f"{where} has no column '{name}' ({purpose}). {suggestion(name, columns)}")
    return found


def respellings(columns: Collection[str], wanted: Collection[str]) -> dict[str, str]:
    """Return the renaming that gives columns their wanted spelling. An exact match is never renamed."""
    spare = [column for column in columns if column not in wanted]
    found = {name: find_column(name, spare) for name in wanted if name not in columns}
    return {column: name for name, column in found.items() if column is not None}


def header_form(name: str) -> str:
    """Return a column name without its case and separators."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def words_of(name: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name)]


def hints_at(name: str, role: str) -> bool:
    """Tell whether a word in a column's name suggests this role. Chinese has no spaces, so there a word's end counts.

    >>> hints_at("OrderAmt", "amount"), hints_at("valid", "id"), hints_at("订单金额(元)", "amount")
    (True, False, True)
    """
    hints = _HINTS[role].split()
    endings = tuple(hint for hint in hints if hint[0] >= "\u4e00")
    return any(word in hints or word.endswith(endings) for word in words_of(name))

"""The headers that shops' exports give our columns, without case, spaces or punctuation.

A column has tiers of names. The first tier that a file matches decides, and two matches in one
tier are a question for the user.
"""

from penchant.schemas.columns import (
    AVAILABLE,
    CATEGORY,
    ITEM_ID,
    ORDER_ID,
    QUANTITY,
    RATING,
    SENTIMENT,
    TIMESTAMP,
    TITLE,
    USER_ID,
)

_USER = (
    "userid",
    "customerid clientid memberid buyerid shopperid reviewerid visitorid accountid custid "
    "customerno customernumber customercode customerkey uid",
    "user customer client member buyer shopper reviewer username",
    "customeremail email",
)
_ITEM = (
    "itemid",
    "productid movieid bookid articleid trackid songid gameid stockcode sku isbn asin itemcode "
    "productcode itemno itemnumber productno productnumber productkey productsku lineitemsku iid",
    "item product movie book article",
)
_TITLE = "title itemtitle producttitle movietitle booktitle itemname productname lineitemname"
_CATEGORY = (
    "category categories",
    "genre genres productcategory itemcategory categoryname",
    "producttype department categoryid",
)

USUAL_NAMES: dict[str, dict[str, tuple[str, ...]]] = {
    "events": {
        USER_ID: _USER,
        # Beside a product's id, an "Item ID" may only number the order's lines.
        ITEM_ID: (f"{_ITEM[1]} {_ITEM[0]}", _ITEM[2]),
        RATING: (
            "rating",
            "ratings stars starrating bookrating userrating reviewrating reviewscore",
            "score overall thumbs thumb liked",
        ),
        QUANTITY: (
            "quantity",
            "qty units lineitemquantity quantityordered orderquantity",
            "productqty productquantity itemqty itemquantity orderqty qtyordered quantitypurchased "
            "menge anzahl quantité cantidad aantal",
        ),
        TIMESTAMP: (
            "timestamp",
            "datetime eventtime ts unixreviewtime ordertime orderedat purchasedat ratedat "
            "reviewedat ordertimestamp",
            "invoicedate orderdate purchasedate reviewdate transactiondate saledate eventdate",
            "date createdat",
            "datecreated createddate createdon bestelldatum rechnungsdatum",
            "datum fecha",
            "time day",
        ),
        ORDER_ID: (
            "orderid",
            "invoiceno invoiceid invoicenumber orderno ordernumber",
            "transactionid basketid receiptid invoice order",
        ),
        SENTIMENT: ("sentiment", "reviewsentiment"),
        TITLE: (_TITLE, "description productdescription itemdescription"),
        CATEGORY: _CATEGORY,
    },
    "items": {
        ITEM_ID: (*_ITEM[:2], "id", _ITEM[2]),
        TITLE: ("title", _TITLE, "name", "description"),
        CATEGORY: _CATEGORY,
        AVAILABLE: (
            "available",
            "isavailable availability instock",
            "stockstatus availabilitystatus inventorystatus verfügbar verfügbarkeit",
            "active isactive stock",
        ),
    },
    "users": {USER_ID: (*_USER[:2], "id", *_USER[2:])},
}
REQUIRED = {"events": (USER_ID, ITEM_ID), "items": (ITEM_ID,), "users": (USER_ID,)}
# Shopify's "Name" is the order's, which shows by the columns beside it.
BESIDE = {ORDER_ID: {"lineitemsku": "name"}}

# Words in cells, in lower case. Yes and no match without regard to spaces and punctuation.
MISSING = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "-"]
GUESTS = [*MISSING, "0", "-1", "guest", "anonymous", "unknown"]
YES = ["true", "yes", "y", "t", "up", "like", "liked", "👍", "in stock", "available", "active"]
NO = ["false", "no", "n", "f", "down", "dislike", "disliked", "👎", "out of stock", "sold out"]
NO += ["unavailable", "inactive", "discontinued", "not available", "not in stock", "on backorder"]

# Patterns of further columns' names, in snake case.
_PERSON = (
    "customer|user|client|member|buyer|shopper|reviewer|recipient|contact|profile|account|billing"
    "|shipping|delivery|bill_?to|ship_?to|cardholder|kunden?|benutzer|empfänger|rechnungs?|liefer"
)
PERSONAL = (
    r"(^|_)(e_?mail|phone|telephone|mobile|fax|addr|street|ip|password|iban|zip|zipcode|postcode"
    r"|postal|[fl]name|house_?(no|number)|plz|postleitzahl|haus_?(nr|nummer)|handy(nummer)?)"
    r"\d*(_|$)|address(?!able)|adresse|anschrift|strasse|telefon|phonenumber|postalcode"
    r"|(first|last|full|middle|given|family|nick|sur|fore|vor|nach|familien)_?name"
    rf"|({_PERSON})_?(name|company)|^name(_({_PERSON}))?(_?\d+)?$"
)
# Without these columns, returns would pass for purchases and the future for the past.
LOOKS_LIKE = {
    QUANTITY: r"^(?!.*(stock|inventory|pack|refund|return)).*(qty|quantit|menge$|anzahl|stückzahl)",
    TIMESTAMP: r"^(?!.*(birth|geburt|release|publi|sign_?up|regist|join|expir))"
    r".*((^|_)(date|datetime|timestamp)(_|$)|datum|zeitpunkt|(ed|paid|sold)_(at|on|time)$"
    r"|(order|purchase|review|transaction)_time$)",
}
CODE = r"(^|_)(id|code|no|number|key)$"
DATED = r"(^|_)(date|dob|birthday|timestamp)(_|$)|_(at|on)$|^(joined|launched|created|registered)$"
STATUS = r"(^|_)(status|state|event|action|type)$"
ITEM_FACT = r"^((unit|item|product|list|lineitem)_?)?price$|^(category|brand)$"
RELEASE = r"^(year|release_?(date|year)|year_of_publication|publication_(date|year))$"

# Patterns of statuses and of whole titles.
NO_SALE = r"(?i)cancel|refund|^return|^void|^failed|^(page.?)?view|^click|cart$"
CHARGE = (
    r"(?i)^(\w+ )?(postage|shipping|carriage|delivery|freight|fuel|p ?& ?p|carrier bags?)"
    r"( (fees?|charges?|costs?))?$"
)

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
        ITEM_ID: _ITEM,
        RATING: (
            "rating",
            "ratings stars starrating bookrating userrating reviewrating reviewscore",
            "score overall thumbs thumb liked",
        ),
        QUANTITY: ("quantity", "qty units lineitemquantity quantityordered orderquantity"),
        TIMESTAMP: (
            "timestamp",
            "datetime eventtime ts unixreviewtime ordertime orderedat purchasedat ratedat "
            "reviewedat ordertimestamp",
            "invoicedate orderdate purchasedate reviewdate transactiondate saledate eventdate",
            "date createdat",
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
        AVAILABLE: ("available", "isavailable availability instock", "active isactive stock"),
    },
    "users": {USER_ID: (*_USER[:2], "id", *_USER[2:])},
}
REQUIRED = {"events": (USER_ID, ITEM_ID), "items": (ITEM_ID,), "users": (USER_ID,)}

# Words in cells, in lower case.
MISSING = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "-"]
GUESTS = [*MISSING, "0", "-1", "guest", "anonymous", "unknown"]
YES = ["true", "yes", "y", "t", "up", "like", "liked", "👍", "in stock", "available", "active"]
NO = ["false", "no", "n", "f", "down", "dislike", "disliked", "👎", "out of stock", "sold out"]
NO += ["unavailable", "inactive", "discontinued"]

# Patterns of further columns' names, in snake case.
PERSONAL = (
    r"(^|_)(e_?mail|phone|telephone|mobile|address|street|ip|password|iban|surname|zip|zipcode"
    r"|postcode|postal)(_|$)|^((first|last|full|customer|user|billing|shipping)_?)?name$"
)
CODE = r"(^|_)(id|code|no|number|key)$"
DATED = r"(^|_)(date|dob|birthday|timestamp)(_|$)|_(at|on)$"
STATUS = r"(^|_)(status|state|event|action|type)$"
ITEM_FACT = r"^((unit|item|product|list|lineitem)_?)?price$|^(category|brand)$"
RELEASE = r"^(year|release_?(date|year)|year_of_publication|publication_(date|year))$"

# Patterns of statuses and of whole titles.
NO_SALE = r"(?i)cancel|refund|^return|^void|^failed|^(page.?)?view|^click|cart$"
CHARGE = (
    r"(?i)^(\w+ )?(postage|shipping|carriage|delivery|freight|fuel|p ?& ?p|carrier bags?)"
    r"( (fees?|charges?|costs?))?$"
)

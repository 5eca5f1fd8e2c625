"""Units, each as a kind of quantity and a size within that kind."""

_SIZES: dict[str, dict[str, float]] = {
    "mass": {
        "mcg μg microgram": 1e-6,
        "mg milligram": 1e-3,
        "g gram gramme": 1,
        "kg kilogram kilo": 1e3,
        "tonne": 1e6,
        "lb lbm": 453.59237,
        "oz ounce": 453.59237 / 16,
    },
    "length": {
        "nm nanometre nanometer": 1e-9,
        "μm micrometre micrometer micron": 1e-6,
        "mm millimetre millimeter": 1e-3,
        "cm centimetre centimeter": 1e-2,
        "m metre meter": 1,
        "km kilometre kilometer": 1e3,
        "inch inches": 0.0254,
        "ft foot feet": 0.3048,
        "yard": 0.9144,
        "mi mile": 1609.344,
    },
    "volume": {
        "ml millilitre milliliter cc": 1e-3,
        "cl": 1e-2,
        "dl": 0.1,
        "l litre liter": 1,
        "gallon": 3.785411784,
    },
    "time": {
        "ms millisecond": 1e-3,
        "sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "day": 86_400,
        "week": 7 * 86_400,
        "month": 30.4375 * 86_400,
        "yr year": 365.25 * 86_400,
    },
    "data": {"kb kilobyte": 1e3, "mb megabyte": 1e6, "gb gigabyte": 1e9, "tb terabyte": 1e12},
    "power": {"watt": 1, "kw kilowatt": 1e3},
    "speed": {"mph": 1.609344, "kph": 1},
    "percent": {"% percent pct prozent procent pourcent": 1},
    "points": {"pp": 1, "bp bps": 0.01},
    "dollar": {"$ usd dollar": 1, "cent": 0.01},
    "euro": {"€ eur euro": 1},
    "sterling": {"£ gbp": 1, "pence": 0.01},
    "yen": {"¥ jpy yen 円": 1},
    "rupee": {"₹ inr rupee": 1},
    "celsius": {"°c celsius": 1},
    "fahrenheit": {"°f fahrenheit": 1},
    "kelvin": {"kelvin": 1},
    "bc": {"bc bce": 1},
    "ad": {"ad ce": 1},
}
UNITS = {
    name + plural: (kind, size)
    for plural in ("s", "")  # so that "ms" is not the plural of "m"
    for kind, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
}
BEFORE_THE_NUMBER = frozenset(["$", "€", "£", "¥", "₹", "usd", "eur", "gbp", "jpy", "inr"])
# Written alike in most languages.
_ABROAD = (
    "% prozent procent pourcent °c °f μg mg g kg mm cm m km ml mb gb tb meter kilometer "
    "euro euros dollar dollars 円"
)
SYMBOLS = {name: UNITS[name] for name in (*BEFORE_THE_NUMBER, *_ABROAD.split())}

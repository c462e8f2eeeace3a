"""What a reader calls a row, a cluster and each column: the option `words`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from geocluster.errors import InputError, option

NOUN_KEYS = ("row", "cluster")
OWN_KEYS = (*NOUN_KEYS, "noise", "weight")  # These need not be columns.


@dataclass(frozen=True)
class Noun:
    one: str
    many: str

    @classmethod
    def of(cls, given: str | list[str]) -> Self:
        """From the singular and the plural, or from either one of a regular English noun.

        >>> Noun.of("county").count(3085), Noun.of("addresses").count(1), Noun.of("child/children").count(0)
        ('3,085 counties', '1 address', 'no children')
        """
        forms = [
            form.strip()
            for form in (re.split("[/,]", given, maxsplit=1) if isinstance(given, str) else given)
        ]
        if len(forms) == 2:
            return cls(*forms)
        if re.search("[^isu]s$", word := forms[0]):
            return cls(re.sub("(?:(?<=ss|ch|sh)|(?<=x))es$|s$", "", re.sub("ies$", "ys", word)), word)
        return cls(word, plural(word))

    def form(self, n: int) -> str:
        """The form that goes with the number `n`."""
        return self.one if n == 1 else self.many

    def count(self, n: int) -> str:
        return f"{n:,} {self.form(n)}" if n else f"no {self.many}"


@dataclass(frozen=True)
class Words:
    """`columns` has the user's word for each column, by its name in lower case."""

    row: Noun
    cluster: Noun
    columns: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any, row: str = "row", cluster: str = "cluster") -> Self:
        """The user's words, over the usual nouns."""
        words = read_words(given)
        nouns = Noun.of(words.pop("row", row)), Noun.of(words.pop("cluster", cluster))
        return cls(*nouns, words)

    def column(self, name: object) -> str:
        """What a column is called.

        >>> words = Words.of({"PO90": "residents"})
        >>> words.column("po90"), words.column("median_age")
        ('residents', 'median age')
        """
        name = str(name).strip()
        return self.columns.get(name.casefold()) or (
            name.replace("_", " ").strip() if name.isidentifier() else name
        )


def read_words(given: Any) -> dict[str, Any]:
    """Check the option, and put its keys in lower case."""
    if not isinstance(given, Mapping | None):
        example = "{'row': ('county', 'counties'), 'PO90': 'residents'}"
        raise InputError(f"{option('words')} is a dict, such as {example}; got {given!r:.60}.")
    words = {str(key).strip().casefold(): word for key, word in (given or {}).items()}
    for key, word in words.items():
        is_pair = key in NOUN_KEYS and isinstance(word, list | tuple) and len(word) == 2
        if not all(isinstance(form, str) and form.strip() for form in (word if is_pair else [word])):
            wanted = "a word, or its singular and its plural" if key in NOUN_KEYS else "text"
            raise InputError(f"In {option('words')}: {key!r} takes {wanted}; got {word!r:.60}.")
    return words


def parse_words(text: str) -> dict[str, str]:
    """The option as it is typed. A comma belongs to a word unless another key follows it.

    >>> parse_words("row=county/counties,INC=income, after tax")
    {'row': 'county/counties', 'INC': 'income, after tax'}
    """
    pairs = [pair.partition("=") for pair in re.split(",(?=[^,=]+=)", text)]
    if not all(word for _, _, word in pairs):
        raise ValueError(f"{text!r} isn't a list of words, such as row=county/counties,PO90=residents.")
    return {key.strip(): word.strip() for key, _, word in pairs}


def plural(noun: str) -> str:
    """The plural by the rules of English. A word in another script is left as it is.

    >>> [plural(noun) for noun in ("site", "territory", "survey", "branch", "店舗")]
    ['sites', 'territories', 'surveys', 'branches', '店舗']
    """
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if re.search("(s|x|ch|sh)$", noun) else noun + "s" * (noun[-1:] < "ɐ")


def capitalized(text: str) -> str:
    """Text that begins with a capital if it begins with a plain word, and not with a unit or a code.

    >>> [capitalized(text) for text in ("staff, total", "kg", "kWh", "pop_2020", "no sites")]
    ['Staff, total', 'kg', 'kWh', 'pop_2020', 'No sites']
    """
    word = re.split("[ ,:-]", text)[0]
    is_plain = word.isalpha() and word.islower() and (len(word) > 2 or word in ("no", "in"))
    return text[0].upper() + text[1:] if is_plain else text

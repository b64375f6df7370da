"""What the names of columns and arms usually mean, in the commonest export languages."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from string import ascii_uppercase


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARM = _set("""variant variants variation variations arm arms group groups grp version treatment
    bucket cell branch condition recipe experience assignment alternative split variante gruppe
    groupe grupo gruppo groep versao versione""")
ARM_LIKE = _set("""ad headline page creative subject line campaign design banner layout option
    test experiment offer template message title cohort promotion promo button colour color
    anzeige seite annonce anuncio""")
TEST = _set("test tests experiment experiments exp study")
SEPARATE = TEST | _set("metric goal event flag feature kpi")
TREATED = TEST | _set("treated treat exposed experimental")
SURE_CONTROL = _set("""control original baseline ctrl holdout placebo kontrolle kontrollgruppe
    controle controllo temoin""")
CONTROL = SURE_CONTROL | _set("current old legacy existing default champion")
PEOPLE = _set("""visitors users people participants recipients customers subjects players units
    members subscribers exposed exposures assigned uniques delivered sample samples size n trials
    visitor user besucher nutzer benutzer teilnehmer empfanger visiteurs utilisateurs visitantes
    usuarios visitatori utenti bezoekers gebruikers""")
VISITS = _set("""sessions visits impressions impr imps view views pageviews sent sends traffic reach
    observations attempts displays shown sitzungen besuche impressionen aufrufe visites visitas
    sesiones sessoes impresiones impressoes visite vertoningen""")
COUNT = _set("count counts total freq frequency number num anzahl nombre")
CONVERSION = _set("""conversions conversion conv convs converted converters convert clicks click
    clicked subscribed downloaded paid signups signup sign purchases purchase purchased purchasers
    buyers bought orders order successes success leads opens opened installs downloads registrations
    subscriptions bookings transactions responses replies retention retained results result outcome
    goal goals wins hits completions checkouts donations churn churned bounces bounce bounced
    unsubscribes events reward konversionen klicks kaufe bestellungen anmeldungen clics achats
    commandes inscriptions conversiones compras conversoes cliques conversioni conversies""")
MONEY = _set("""revenue value amount spend spent sales price profit margin earning earnings arpu aov
    gmv umsatz revenu montant ingresos receita valor""")
QUANTITY = _set("duration seconds minutes time score rounds")
VALUE = MONEY | QUANTITY
VAGUE = _set("value amount price events outcome result hits")  # of anything, good or bad
RATE = _set("rate ctr cvr cr percent percentage pct % quote taux tasa taxa konversionsrate")
MEAN = _set("mean average avg mittelwert moyenne media")
SPREAD = _set("sd std stdev stddev deviation")
VARIANCE = _set("variance var")
STANDARD_ERROR = _set("se sem stderr error err")
PERCENT = _set("% percent percentage pct")
GAVE_UP = _set("bounced left abandoned ignored")
TRAIT = _set("""age gender sex mobile desktop device country region city browser os zip year tenure
    platform channel source market""")
TRAIT_LABELS = _set("mobile desktop tablet phone ios android male female returning")
TRANSACTION = _set("order orders transaction transactions purchase purchases booking invoice")
PLACE = _set("store shop location school site clinic restaurant")
GROUP = PLACE | _set("""account company organization organisation org team workspace tenant
    household family class classroom village city town region market geo dma district county state
    zone area branch hospital practice ward office cluster""")
SLOT = _set("slot timeslot window block shift hour interval period switchback")
THING = (
    TRANSACTION
    | PLACE
    | _set("""event ad campaign product item page test experiment variant
    variation group row country region category creative arm set metric""")
)
EVENT = _set("event events action activity step stage")
EXPOSURE = _set("exposure exposures exposed assigned assignment enrolled enrollment bucketed")
LEVELS = MEAN | RATE | _set("latency load ms rating score speed ratio per")  # averaged, not added
NOT_SET = _set("undefined unassigned \\n #n/a (none) (blank) (null)") | {"(not set)"}
MAYBE_NOT_SET = _set("null unknown nan")
NEGATION = _set("no non not didn didnt without nicht kein keine pas sans sin nao")
FAILURE = _set("failures failure fail fails failed misses miss losses lost")
TIME = _set("""date day week month period timestamp datetime ds dt ts datum tag woche jour semaine
    fecha dia semana data giorno dag""")
PERSON = _set("""user visitor customer client player member account unit subject participant person
    cookie device anonymous email recipient contact subscriber distinct lead cliente kunden kunde
    nutzer besucher usuario utilisateur""")
RUNNING = _set("cumulative cum cumul running kumuliert")
EARLIER = _set("pre prev previous prior before past history baseline")
LATER = _set("last end ends ended updated birth")
REMARK = _set("remark remarks note notes comment comments")
ROW_NUMBER = _set("index unnamed row idx nr column")
YES = _set("1 1.0 1,0 1.00 true t yes y ja j wahr oui vrai si sí sì sim verdadero x ✓ ✔ 是 はい да")
NO = _set("0 0.0 0,0 0.00 false f no n nein nee falsch non faux não nao falso 否 いいえ нет")
MISSING = _set("na n/a #n/a nan null none nil - -- – — . ? \\n <na>") | {""}

_FILLER = _set("name id key label of the unique ab is has did nb de")
_ID = _set("id ids uid uuid guid")
_NUMBERING = _ID | _set("code no nr num number index")
_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|totale|totaal|totaux|sum|summe|gesamt|gesamtsumme"
    r"|gesamtergebnis|insgesamt|total général|total general"
    r"|average|diff|difference|uplift|lift)\s*([:(].*)?",
    re.IGNORECASE,
)
_MAYBE_TOTAL = re.compile(r"(all|alle|overall|combined|total)\b.*|.*\btotal", re.IGNORECASE)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """Split a name at spaces, signs and capitals: "totalUsers (%)" is total, users, %."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    bare = "".join(c for c in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(c))
    return tuple(re.findall(r"[^\W\d_]+|\d+|%", bare.casefold()))


def letters(name: str) -> str:
    """What two spellings of one column's name share: "User ID" and "user_id" are both userid."""
    return "".join(words(name)) or name


def folded(label: str) -> str:
    """Drop what people vary by accident: capitals, spacing, letter width and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def mentions(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def means(name: str, vocabulary: frozenset[str], also: frozenset[str] = frozenset()) -> bool:
    """Say whether the name has a word of `vocabulary`, and otherwise only filler and `also`."""
    return mentions(name, vocabulary) and not set(words(name)) - vocabulary - also - _FILLER


def names_arms(name: str) -> bool:
    return means(name, ARM, TREATED)


def names_clusters(name: str) -> bool:
    """Recognise what is often randomized as a whole: "school", "account_id", "time slot"."""
    glued = name.casefold().removesuffix("id")
    return means(name, GROUP | SLOT, _NUMBERING | {"time", "start"}) or glued in GROUP | SLOT


def is_id(name: str) -> bool:
    return mentions(name, _ID) or any(
        word.endswith(end) and word.removesuffix(end) in PERSON
        for word in words(name)
        for end in ("id", "nummer", "nr")
    )


def names_a_persons_id(name: str) -> bool:
    """Recognise "id", "user_id" and "session id", but not "store_id"."""
    is_of_one = (
        mentions(name, PERSON | {"session", "request", "order", "individual", "respondent"})
        or not set(words(name)) - _ID
    )
    return is_id(name) and (is_of_one or len(words(name)) == 1)


def is_negative(name: str) -> bool:
    """Recognise "No-click", "failures" and "false", but not "No. of clicks" or "N"."""
    if re.match(r"no(\.|[ _]of\b)", name, re.IGNORECASE):
        return False
    glued = any(w.startswith("no") and CONVERSION & {w[2:], w[3:]} for w in words(name))
    return glued or mentions(name, NEGATION | FAILURE) or name.casefold() in NO - {"n", "f"}


def is_conversion(name: str) -> bool:
    return mentions(name, CONVERSION) or name.casefold() in YES or is_past_tense(name)


def is_past_tense(name: str) -> bool:
    return any(len(w) > 5 and w.endswith("ed") and w not in PEOPLE for w in words(name))


def is_audience(name: str) -> bool:
    """Recognise a count of those who saw an arm."""
    if words(name)[-1:] in (("count",), ("size",)) and is_past_tense(name):
        return True  # the size of a group, as pandas names it: "converted count"
    named = mentions(name, PEOPLE | VISITS) or means(name, COUNT)
    return named and not (is_conversion(name) or is_negative(name) or mentions(name, RATE | VALUE))


def is_total(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label))


def may_be_total(label: str) -> bool:
    return is_total(label) or bool(_MAYBE_TOTAL.fullmatch(label))


def letter_of(label: str) -> str | None:
    """Return the letter that begins or ends a label such as "B", "Page B" or "B_green"."""
    found = re.fullmatch(r"(?:.*[ _-])?([A-Z])|([A-Z])[_:.)-].*", label.upper())
    return found and (found[1] or found[2])


def are_lettered(labels: Collection[str]) -> bool:
    letters = sorted(letter_of(label) or "" for label in labels)
    return len(labels) > 1 and letters == list(ascii_uppercase[: len(labels)])


def names_an_amount(name: str) -> bool:
    """Recognise what cannot be a count of visitors. Sales may be either."""
    has_currency = not set("$€£¥").isdisjoint(name)
    return has_currency or mentions(name, (VALUE | {"cost"}) - {"sales"})

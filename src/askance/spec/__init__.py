"""The user's settings, read from and written to TOML, and apart from them the resolved schema."""

from askance.spec.feature import Feature, named
from askance.spec.learning import Contender, Method, Range, Search
from askance.spec.policy import LISTS, POLICY, Decisions, PolicySettings
from askance.spec.roles import ColumnType, TimeUnit, Trips, split_key
from askance.spec.schema import Schema
from askance.spec.spec import Spec
from askance.spec.toml_file import policy_text, private_settings, private_text, read_spec, spec_text

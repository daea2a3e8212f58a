# The public names. Editors read this list, and so does __init__.py, to load each on first use.

from bayescheck import analytic as analytic
from bayescheck import lectures as lectures
from bayescheck import models as models
from bayescheck.analytic.posterior import Posterior as Posterior
from bayescheck.inputs.errors import ImproperPosterior as ImproperPosterior
from bayescheck.inputs.errors import InputError as InputError
from bayescheck.inputs.errors import NotConjugate as NotConjugate
from bayescheck.inputs.errors import NotConverged as NotConverged
from bayescheck.inputs.errors import NoUniqueMode as NoUniqueMode
from bayescheck.validation.calibration.result import Calibration as Calibration
from bayescheck.validation.calibration.run import calibrate as calibrate
from bayescheck.validation.checks.conditional import check_conditional as check_conditional
from bayescheck.validation.checks.family import check_family as check_family
from bayescheck.validation.checks.gibbs import check_gibbs as check_gibbs
from bayescheck.validation.checks.posterior import assert_agrees as assert_agrees
from bayescheck.validation.checks.posterior import check as check
from bayescheck.validation.checks.report import Report as Report
from bayescheck.validation.checks.rule import check_rule as check_rule
from bayescheck.validation.claims.functions import unnormalised as unnormalised
from bayescheck.validation.priors.comparison import compare_priors as compare_priors
from bayescheck.validation.priors.evidence import bayes_factor as bayes_factor
from bayescheck.validation.reference.posteriors import derive as derive
from bayescheck.validation.reference.posteriors import integrate as integrate
from bayescheck.validation.results.verdict import Verdict as Verdict
from bayescheck.validation.studies.classifiers import compare_classifiers as compare_classifiers
from bayescheck.validation.studies.study import study_estimator as study_estimator

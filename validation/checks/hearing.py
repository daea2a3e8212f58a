"""Calling witnesses: at once those that could change the verdict, and the others on first use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from bayescheck.inputs.errors import ImproperPosterior, InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.checks.doubts import doubted
from bayescheck.validation.checks.weigh import (
    is_decided,
    is_refuted,
    overruled,
    weigh,
    weigh_methods,
)
from bayescheck.validation.claims.parts import Part
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.witnesses.witness import Inquiry, Skipped, Witness, WitnessResult

FAILED = "it failed with"


@dataclass
class Hearing:
    """What each witness that has run said: its result, or why it has none."""

    inquiry: Inquiry
    witnesses: Sequence[Witness]
    said: dict[Witness, WitnessResult | str] = field(default_factory=dict)

    def verdict(self, hear_all: bool) -> tuple[Verdict, str]:
        """With its reason. Only the witnesses that could change it are heard, unless `hear_all`."""
        for witness in self.witnesses:
            if hear_all or self._is_needed(witness):
                self._hear(witness, fatal=(InputError, ImproperPosterior))
        inquiry, kinds = self.inquiry, {witness.kind for witness in self.witnesses}
        if inquiry.claim.parts:
            verdict, reason = weigh(inquiry.claim.parts, self.findings, kinds, inquiry.tolerance)
            if verdict is Verdict.INCONCLUSIVE:
                reason = "; ".join([reason, *self._failures()])
            return verdict, reason
        if inquiry.reference.integral:
            return weigh_methods(self.findings)
        return Verdict.INCONCLUSIVE, inquiry.reference.why_no_integral

    def results(self, kind: str | None = None) -> Iterator[tuple[Witness, WitnessResult | str]]:
        """Of all the witnesses, or of those of one `kind`."""
        for witness in self.witnesses:
            if kind in (None, witness.kind):
                self._hear(witness)
                yield witness, self.said[witness]

    @property
    def findings(self) -> list[Finding[Part]]:
        """So far."""
        results = (self.said[witness] for witness in self.witnesses if witness in self.said)
        return [f for r in results if not isinstance(r, str) for f in r.findings]

    def all_findings_that_matter(self) -> list[Finding[Part]]:
        """Unlike the verdict, this does not stop at the first part to be refuted."""
        for witness in self.witnesses:
            if self._could_matter(witness):
                self._hear(witness)
        return self.findings

    def _failures(self) -> Iterator[str]:
        for witness, said in self.said.items():
            if isinstance(said, str) and said.startswith(FAILED):
                yield f"the {witness.name} witness did not run: {said}"

    def _is_needed(self, witness: Witness) -> bool:
        if not is_refuted(self.findings):
            return self._could_matter(witness)
        # An integral may yet show that there is no posterior for the claim to be wrong about.
        density, integrable = self.inquiry.density, self.inquiry.reference.integrable
        may_be_improper = density.has_flat_prior or density.has_potentials
        return witness.kind == "exact" and may_be_improper and integrable

    def _could_matter(self, witness: Witness) -> bool:
        parts, findings = self.inquiry.claim.parts, self.findings
        decided = parts and all(is_decided(part, findings) for part in parts)
        return not decided or witness.can_overturn(self.inquiry)

    @quiet()
    def _hear(self, witness: Witness, fatal: tuple[type[Exception], ...] = ()) -> None:
        if witness in self.said:
            return
        try:
            found = doubted(self.inquiry, witness, witness.run(self.inquiry))
            self.said[witness] = found if found.findings else "it tests no part of this claim"
        except Skipped as reason:
            self.said[witness] = str(reason)
        except fatal:
            raise
        except Exception as error:  # a failed method costs its own witness only
            self.said[witness] = f"{FAILED} {type(error).__name__}: {str(error)[:200]}"
        every = self.findings  # of which the new ones may overrule the old, or be overruled
        for heard, result in self.said.items():
            if not isinstance(result, str):
                findings = [overruled(finding, every, heard.method) for finding in result.findings]
                self.said[heard] = replace(result, findings=findings)

"""Reports: single HTML files that need nothing else. `page` and `blocks` serve every report."""

from bayescli.outputs.report.fit import fit_report

__all__ = ["fit_report"]

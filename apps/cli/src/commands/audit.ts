import { type AuditReport, audit } from '@acklast/ledger/runtime';
import { Command } from 'commander';
import { fields, table } from '../output/table.js';
import { counted, figure, printResult, withProgress } from '../output/terminal.js';
import { type CommonFlags, reading, withCommonOptions } from './shared.js';

const SUBJECTS = { balance: 'balances', holds: 'holds', event: 'events' };

export function auditCommand(): Command {
  const command = new Command('audit').description(
    'Recompute every balance from the ledger; exit 1 on any drift',
  );
  return withCommonOptions(command).action(async (flags: CommonFlags) => {
    const report = await withProgress((setStatus) =>
      reading(flags, (database) =>
        audit(database, (check) => setStatus(`Checking ${SUBJECTS[check]}`)),
      ),
    );
    if (!report.clean) process.exitCode = 1;
    await printResult(flags.json, report, describe(report));
  });
}

function describe(report: AuditReport): string[] {
  const totals = fields({
    'Stock rows': figure(report.stockRows),
    Movements: figure(report.movements),
    'Applied events': figure(report.applied),
    'Refused events': figure(report.refused),
    'Open holds': figure(report.openHolds),
  });
  if (report.clean) return [...totals, '', 'The ledger is clean.'];
  const drift = table(
    { CHECK: (row) => row.check, SUBJECT: (row) => row.subject, PROBLEM: (row) => row.problem },
    report.drift,
  );
  const cut = report.driftCount > report.drift.length ? `; ${report.drift.length} are shown` : '';
  const summary = `Found drift in ${counted(report.driftCount, 'place')}${cut}.`;
  return [...totals, '', ...drift, '', summary];
}

import type {Command} from 'commander';

export type ExplainFlags = {
  json?: boolean;
  packets?: boolean;
  all?: boolean;
  filter?: string;
  failOnFault?: boolean;
  html?: string;
  pcapng?: string;
  force?: boolean;
};

const FILTER_HELP = `
Filters join terms with and, or, not and parentheses. Terms: ADDRESS, CIDR, tcp,
port N, pod NAME, service NAME, node NAME, outcome WORD, finding CODE, fault.

Examples:
  hopline explain captures/ --filter 'service web and fault'
  hopline explain node1/eth0=a.pcap node2/eth0=b.pcap node1=rules.txt`;

export function defineExplain(program: Command): void {
  program
    .command('explain')
    .summary('print the hop timeline of each connection')
    .description('Follow each connection through the captures and name the rule behind each step.')
    .argument('<path...>', 'captures, dumps, folders, archives, or - for stdin')
    .option('--filter <expression>', 'only these connections')
    .option('--all', 'every connection, however many are alike')
    .option('--packets', 'every packet of each connection')
    .option('--json', 'print JSON')
    .option('--html <file>', 'also write a page for a ticket')
    .option('--pcapng <file>', 'also write one merged capture for Wireshark')
    .option('--force', 'overwrite those files')
    .option('--fail-on-fault', 'exit with 1 if a fault is found')
    .addHelpText('after', FILTER_HELP)
    .action(async (paths: string[], flags: ExplainFlags) =>
      (await import('./explain-action.ts')).explainPaths(paths, flags),
    );
}

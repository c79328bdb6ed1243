import type {Command} from 'commander';

export function defineFlows(program: Command): void {
  program
    .command('flows')
    .summary('list what one capture holds')
    .description('List the flows in a capture, by their innermost IP header, in order of appearance.')
    .argument('<file>', "pcap, pcapng or tcpdump's text, gzipped or not; - for standard input")
    .option('--json', 'print one JSON document')
    .addHelpText('after', '\nExample:\n  hopline flows node1/eth0.pcap')
    .action(async (file, options) => (await import('./flows-action.ts')).flows(file, options));
}

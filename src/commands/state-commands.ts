// The arguments and help of the commands that need no capture.
import type {Command} from 'commander';

const TRACE_HELP = `
Examples:
  hopline trace state/ --from client --to web.shop:80
  hopline trace state/ --from 203.0.113.9 --to node1:30086`;

export function addStateCommands(program: Command): void {
  program
    .command('trace')
    .summary('show what the saved rules would do to a packet')
    .description('Show what the saved rules and routes would do to a new connection.')
    .argument('<path...>', 'files or folders with the state of nodes')
    .requiredOption('--from <client>', 'an address, pod or node, with or without :PORT')
    .requiredOption('--to <server>', 'an address, Service, pod or node, and :PORT')
    .option('--proto <protocol>', "tcp, udp, sctp or icmp (default: the Service's, or tcp)")
    .option('--node <name>', 'the node where it starts or comes in (default: inferred)')
    .option('--in <interface>', 'the interface that it comes in by (default: inferred)')
    .option('--misses', 'also list the rules that do not match, and every branch')
    .option('--json', 'print JSON')
    .addHelpText('after', TRACE_HELP)
    .action(async (paths, options) => (await import('./trace.ts')).trace(paths, options));

  program
    .command('check')
    .summary('find what is wrong in the saved state')
    .description(
      'Find what is wrong in the saved state of nodes, before any packet is sent: rules, ipsets and IPVS against the Services, routes and tunnels between nodes, MTUs and settings. Exits with 1 on a fault.',
    )
    .argument('<path...>', 'files or folders with the state of nodes')
    .option('--json', 'print JSON')
    .addHelpText('after', '\nExample:\n  hopline check state/')
    .action(async (paths, options) => (await import('./check.ts')).check(paths, options));
}

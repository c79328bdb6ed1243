// The arguments and help of the commands that need no capture.
import {type Command, Option} from 'commander';
import {COMMAND} from '../base/command-name.ts';

const TRACE_HELP = `
Examples:
  ${COMMAND} trace state/ --from client --to web.shop:80
  ${COMMAND} trace state/ --from 203.0.113.9 --to node1:30086`;

const DIFF_HELP = `
Examples:
  ${COMMAND} diff yesterday/ today/
  ${COMMAND} diff state/ --nodes node1,node2
  ${COMMAND} diff state/ --change 'node3: iptables -D FORWARD 1'`;

const changeOption = (): Option =>
  new Option('--change <command>', 'try this command, or a file of them, on the state first; repeatable').argParser(
    (value, earlier: string[] = []) => [...earlier, value],
  );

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
    .addOption(changeOption())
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
    .addOption(changeOption())
    .option('--json', 'print JSON')
    .addHelpText('after', `\nExample:\n  ${COMMAND} check state/`)
    .action(async (paths, options) => (await import('./check.ts')).check(paths, options));

  program
    .command('diff')
    .summary('show what behaves differently in two snapshots or nodes')
    .description(
      'Show who reached what in one saved state and does not in another, and the lines that make the difference. Exits with 1 if something that worked is broken.',
    )
    .argument('<before>', 'a file, folder or archive with the state of nodes')
    .argument('[after]', 'another; left out with --nodes or --change')
    .option('--nodes <a,b>', 'compare these two nodes')
    .addOption(changeOption())
    .option('--all', 'every difference and every line')
    .option('--json', 'print JSON')
    .addHelpText('after', DIFF_HELP)
    .action(async (before, after, options) => (await import('./diff.ts')).diff(before, after, options));
}

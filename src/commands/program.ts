// Each command's arguments and help. Its work is imported only when it is run, so that start-up stays short.
import {Command, Option} from 'commander';
import manifest from '../../package.json' with {type: 'json'};
import {COMMAND, IS_PLUGIN} from '../base/command-name.ts';
import {
  containerOption,
  durationOption,
  interfaceOption,
  maxNetnsOption,
  maxSizeOption,
  repeated,
  snapLengthOption,
  wholeNumber,
} from './capture-options.ts';
import {addStateCommands} from './state-commands.ts';

const FILTER_HELP = `Filters choose connections in explain, live, the terminal UI and the library.
Join terms with and, or, not and parentheses.

  who    ADDRESS, CIDR, port N, pod NAME, service NAME, node NAME
         each also after src (the client) or dst (the target or server)
         tcp, udp, sctp, icmp
  how    fault, answered, lost, refused, stalled, reset, finding CODE
         rst (any reset, also a harmless one)
         slow, latency > 1s, loss, loss > 3, loss > 1%
  what   http, status 503, status >= 400, 5xx, dns, dns NAME, tls, tls NAME
  when   since TIME, until TIME, during TIME..TIME

A TIME, also for --since and --until, is one of:
  11:07, 11:07:19.120    in the local zone, as hopline prints it
  2024-05-01 11:07       with its date, or 2024-05-01T11:07:19Z with its zone
  +90s, -5m              from the captures' start, or from their end

Examples:
  ${COMMAND} explain captures/ --filter 'src pod web and (loss or 5xx)'
  ${COMMAND} captures/ --since 11:07 --until 11:08 --filter 'dns *.example.com'
`;

const FILTER = `only these connections: see "${COMMAND} help filters"`;

const EXPLAIN_HELP = `
Examples:
  ${COMMAND} explain captures/ --since 11:07 --until 11:08 --filter 'loss or 5xx'
  ${COMMAND} explain node1/eth0=a.pcap node2/eth0=b.pcap node1=rules.txt`;

const OPEN_HELP = `
With paths and no command, it opens them in the terminal UI.

Examples:
  ${COMMAND} captures/
  ${COMMAND} collect ${IS_PLUGIN ? '--service web' : '--ssh node1 node2'}`;

const CAPTURE_HELP = "Also --snap-length BYTES, --max-netns N, kubectl's --context and --kubeconfig";

const COLLECT_HELP = `${CAPTURE_HELP},
--image NAME for the pods, and --parallel N for the nodes set up at a time.
Examples:
  ${IS_PLUGIN ? `${COMMAND} collect -n shop --pod cart` : 'sudo hopline collect --local --container web'}
  ${COMMAND} collect ${IS_PLUGIN ? '' : '--kube '}--service web --run 'kubectl exec shell -- curl web'`;

const contextOption = (): Option => new Option('--context <name>', "kubectl's context");
const kubeconfigOption = (): Option => new Option('--kubeconfig <file>', "kubectl's configuration");
const namespaceOption = (): Option =>
  new Option('-n, --namespace <name>', "for hopline's pods, and where a name is in several");

export const program = new Command(COMMAND)
  .description(manifest.description)
  .version(manifest.version)
  .configureHelp({subcommandTerm: command => command.name()})
  .exitOverride()
  .enablePositionalOptions();

// kubectl takes these before a command too.
if (IS_PLUGIN)
  for (const option of [contextOption, kubeconfigOption, namespaceOption]) program.addOption(option().hideHelp());

program
  .command('explain')
  .summary('print the hop timeline of each connection')
  .description('Follow each connection through the captures and name the rule behind each step.')
  .argument('<path...>', 'captures, dumps, folders, archives, or - for stdin')
  .option('--filter <expression>', FILTER)
  .option('--since <time>', 'only those that were active from then on')
  .option('--until <time>', 'only those that had begun by then')
  .option('--all', 'every connection, however many are alike')
  .option('--packets', 'every packet of each connection')
  .option('--json', 'print JSON')
  .option('--html <file>', 'also write a page for a ticket')
  .option('--pcapng <file>', 'also write one merged capture for Wireshark')
  .option('--one-copy', 'there, each packet once and not at every point')
  .option('--force', 'overwrite those files')
  .option('--fail-on-fault', 'exit with 1 if a fault is found')
  .addHelpText('after', EXPLAIN_HELP)
  .action(async (paths, flags) => (await import('./explain.ts')).explainPaths(paths, flags));

addStateCommands(program);

program
  .command('live')
  .summary('capture here, and explain connections as they happen')
  .argument('[filter...]', FILTER)
  .addOption(interfaceOption())
  .addOption(containerOption())
  .addOption(new Option('--pod <name>', 'the same for a pod of this node').argParser(repeated))
  .addOption(maxNetnsOption().hideHelp())
  .option('--bpf <filter>', 'a plain tcpdump filter, applied in the kernel')
  .option('--json', 'one connection per line')
  .option('--plain', 'print timelines even on a terminal')
  .addOption(durationOption('stop after this long (default: at Ctrl-C)'))
  .option('--objects <file>', "kubectl's output, where kubectl cannot be asked")
  .addOption(contextOption().hideHelp())
  .addOption(kubeconfigOption().hideHelp())
  .option('--save <path>', 'keep frames and state in a new folder or .tar.gz')
  .addOption(maxSizeOption('of frames to save'))
  .addOption(snapLengthOption().hideHelp())
  .addOption(new Option('--capture <way>', 'how to capture').choices(['tcpdump', 'cap']))
  .addHelpText('after', `${CAPTURE_HELP}.\n\nExample:\n  sudo ${COMMAND} live 10.96.0.10`)
  .action(async (filter, options) => (await import('./live.ts')).live(filter, {...program.opts(), ...options}));

program
  .command('collect')
  .summary('capture and save state here, or on several nodes at once')
  .usage(`${IS_PLUGIN ? '[--kube NODE...] [options]' : '--local | --ssh HOST... | --kube [NODE...] | --script'}`)
  .option('--local', 'on this host, as root')
  .option('--ssh <host...>', 'through your ssh, as root or with sudo')
  .option('--kube [node...]', 'through your kubectl, with a short-lived pod per node')
  .addOption(
    new Option('--script', 'print a script to run on a node yourself').conflicts([
      'local',
      'ssh',
      'kube',
      'run',
      'output',
    ]),
  )
  .option('--service <name...>', "only this Service's traffic, and with --kube its nodes")
  .option('--pod <name...>', 'the same for a pod, and also inside it')
  .addOption(containerOption())
  .addOption(maxNetnsOption().hideHelp())
  .addOption(new Option('--bpf <filter>', 'a plain tcpdump filter instead').conflicts(['service', 'pod']))
  .addOption(interfaceOption())
  .option('--run <command>', 'run this here once all capture, and stop when it ends')
  .addOption(durationOption('stop after this long').default(30, '30s'))
  .option('-o, --output <path>', 'a new folder or .tar.gz (default: hopline-TIME)')
  .addOption(maxSizeOption('of capture per node'))
  .addOption(snapLengthOption().hideHelp())
  .addOption(new Option('--image <name>').default('nicolaka/netshoot:v0.13').hideHelp())
  .addOption(namespaceOption())
  .addOption(contextOption().hideHelp())
  .addOption(kubeconfigOption().hideHelp())
  .addOption(new Option('--parallel <n>').argParser(wholeNumber(1, 256)).default(8).hideHelp())
  .addHelpText('after', COLLECT_HELP)
  .action(async options => (await import('./collect.ts')).collect({...program.opts(), ...options}));

program
  .command('flows')
  .summary('list what one capture holds')
  .description('List the flows in a capture, by their innermost IP header, in order of appearance.')
  .argument('<file>', "pcap, pcapng or tcpdump's text, gzipped or not; - for standard input")
  .option('--json', 'print one JSON document')
  .addHelpText('after', `\nExample:\n  ${COMMAND} flows node1/eth0.pcap`)
  .action(async (file, options) => (await import('./flows.ts')).flows(file, options));

program
  .usage('PATH... | COMMAND [options]')
  .addHelpText('after', OPEN_HELP)
  .command('open', {isDefault: true, hidden: true})
  .description('Open captures in the terminal UI. When the output is piped, print the timeline.')
  .argument('[path...]', 'captures, dumps, folders, archives, or - for stdin')
  .option('--filter <expression>', FILTER)
  .option('--since <time>', 'only those that were active from then on')
  .option('--until <time>', 'only those that had begun by then')
  .action(async (paths, selection) => (await import('./open.ts')).open(program, paths, selection));

program
  .command('filters', {hidden: true})
  .configureHelp({formatHelp: () => FILTER_HELP})
  .action((_, topic) => topic.help());

import { Option, type Command } from 'commander';
import { InputError } from '../manifest/errors.js';

export interface ChartFlags {
  chart?: string;
  repo?: string;
  chartVersion?: string;
  plainHttp?: boolean;
  releaseName?: string;
  values?: string[];
  set?: string[];
  setString?: string[];
}

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function addChartFlags(command: Command): Command {
  // An empty list of files satisfies whatever asks whether there is an input.
  const chart = new Option(
    '--chart <chart>',
    'render this Helm chart, in place of -f: a path, an oci:// reference, or a name in --repo',
  ).implies({ filename: [] });
  const settings = [
    new Option('--repo <url>', 'the repository that has the chart'),
    new Option('--chart-version <range>', 'a version, or a range such as 6.x (default: the latest)'),
    new Option('--plain-http', "reach the chart's registry without TLS"),
    new Option('--release-name <name>', "the chart's .Release.Name (default: the inventory's name)"),
    new Option('--values <file>', "a file of the chart's values, or - for stdin; may be repeated").argParser(
      repeated,
    ),
    new Option('--set <key=value>', "as helm's --set; may be repeated").argParser(repeated),
    new Option('--set-string <key=value>', "as helm's --set-string; may be repeated").argParser(repeated),
  ];
  for (const option of [chart, ...settings]) command.addOption(option);
  return command.hook('preAction', () => {
    const flags = command.opts<Record<string, unknown> & { filename?: string[] }>();
    const unused = settings.find((option) => flags[option.attributeName()] !== undefined);
    if (flags.chart === undefined && unused) throw new InputError(`--${unused.name()} needs --chart`);
    if (
      flags.chart !== undefined &&
      (flags.filename?.length || flags.kustomize !== undefined || flags.recursive)
    )
      throw new InputError(
        "--chart cannot be used with -f, -k or -R. For a file of the chart's values, use --values",
      );
  });
}

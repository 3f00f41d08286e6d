import { hasCode, type ApiError } from '../../kube/errors.js';
import type { Stored } from '../../kube/resource.js';
import { itemsAt, textAt, valueAt } from '../../manifest/object.js';

/** Thousandths of a CPU have no exact double. */
const ROUNDING = 1e-9;

export const exceedsQuota = (error: unknown): error is ApiError =>
  hasCode(error, 403) && error.message.includes('exceeded quota: ');

/** Whether the quota that refused a new object has room for it once `live` is deleted. */
export function fitsInPlaceOf(live: Stored, { message }: ApiError): boolean {
  const amounts = (label: string): Map<string, number> => {
    const pairs = new RegExp(`, ${label}: (\\S*\\w)`).exec(message)?.[1]?.split(',') ?? [];
    return new Map(pairs.map((pair) => [pair.split('=')[0] ?? '', amountOf(pair.split('=')[1])]));
  };
  const [requested, used, limited] = [amounts('requested'), amounts('used'), amounts('limited')];
  const fits = ([resource, amount]: [string, number]): boolean =>
    (used.get(resource) ?? NaN) - usage(live, resource) + amount <= (limited.get(resource) ?? NaN) + ROUNDING;
  return requested.size > 0 && [...requested].every(fits);
}

/** What an object counts against one resource of a quota. Where in doubt, too little. */
function usage(live: Stored, resource: string): number {
  const [, storageClass, name = resource] =
    /^(.*)\.storageclass\.storage\.k8s\.io\/(.*)/.exec(resource) ?? [];
  if (storageClass && storageClass !== textAt(live, 'spec', 'storageClassName')) return 0;
  if (name === 'requests.storage') return amountOf(textAt(live, 'spec', 'resources', 'requests', 'storage'));
  if (name === 'services.loadbalancers') return Number(textAt(live, 'spec', 'type') === 'LoadBalancer');
  if (name === 'services.nodeports')
    return itemsAt(live, 'spec', 'ports').filter((port) => valueAt(port, 'nodePort')).length;
  // A pod that has ended counts only as an object.
  if (/^(Succeeded|Failed)$/.test(textAt(live, 'status', 'phase') ?? ''))
    return Number(name.startsWith('count/'));
  if (!/^(requests\.|limits\.|cpu|memory|ephemeral-storage|hugepages-)/.test(name)) return 1;
  const [, bound = 'requests', compute = ''] = /^(?:(requests|limits)\.)?(.*)/.exec(name) ?? [];
  return itemsAt(live, 'spec', 'containers')
    .map((container) => amountOf(textAt(container, 'resources', bound, compute)))
    .reduce((sum, amount) => sum + amount, 0);
}

/** A quantity as the server prints it. */
function amountOf(quantity: string = '0'): number {
  const [, digits, prefix = '', binary] = /^(.*?)(?:([mkKMGTPE])(i)?)?$/.exec(quantity) ?? [];
  const power = prefix === 'm' ? -1 : prefix ? 'KMGTPE'.indexOf(prefix.toUpperCase()) + 1 : 0;
  return Number(digits) * (binary ? 1024 : 1000) ** power;
}

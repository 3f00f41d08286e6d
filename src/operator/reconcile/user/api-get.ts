import type { Client } from '../../../kube/client.js';
import { ApiError, type Status } from '../../../kube/errors.js';

const SEGMENT = '/(?!\\.\\.?(/|$))[\\w.:~@-]+';
const GROUP_VERSION = `/api${SEGMENT}|/apis${SEGMENT}${SEGMENT}`;
/** A GET of a subresource can open a shell or reach a pod through `proxy`, and `watch` never ends. */
const READABLE = new RegExp(
  `^(/version|/api|/apis(${SEGMENT})?|(${GROUP_VERSION})((?!/(watch|proxy)(/|$))(/namespaces${SEGMENT})?(${SEGMENT}){1,2})?)/?$`,
);
const PASSED_ON = ['labelSelector', 'fieldSelector', 'limit', 'continue'];

const statusReply = (code: number, status: Status): { status: number; body: unknown } => ({
  status: code,
  body: { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, ...status },
});

/** Reads discovery, a collection or an object by its path, and nothing else. */
export async function getPath(client: Client, target: string): Promise<{ status: number; body: unknown }> {
  const [path = '', ...search] = target.split('?');
  const params = new URLSearchParams(search.join('?'));
  if (!READABLE.test(path.replace(/%3A/gi, ':')) || params.has('watch'))
    return statusReply(403, {
      reason: 'Forbidden',
      message: 'only discovery, lists and objects can be read',
    });
  const query = Object.fromEntries(PASSED_ON.map((name) => [name, params.get(name) ?? undefined]));
  try {
    return { status: 200, body: await client.request({ method: 'GET', path, query }) };
  } catch (error) {
    if (error instanceof ApiError) return statusReply(error.code, error.status);
    throw error;
  }
}

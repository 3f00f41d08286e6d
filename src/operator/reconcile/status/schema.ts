import type { JsonObject } from '../../../manifest/object.js';

/** The OpenAPI schema of the status that the library writes. Add the fields of your own status to its `properties`. */
export const statusSchema: { type: 'object'; properties: Record<string, JsonObject> } = {
  type: 'object',
  properties: {
    observedGeneration: {
      description: 'The metadata.generation that this status is about.',
      type: 'integer',
      format: 'int64',
    },
    inventory: {
      description: 'The inventory that lists the members.',
      type: 'object',
      properties: { namespace: { type: 'string' }, name: { type: 'string' } },
    },
    conditions: {
      description: 'Ready says whether the members are applied, and if not, why.',
      type: 'array',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['type'],
      items: {
        type: 'object',
        required: ['type', 'status'],
        properties: {
          type: { type: 'string' },
          status: { type: 'string', enum: ['True', 'False', 'Unknown'] },
          reason: { type: 'string' },
          message: { type: 'string' },
          observedGeneration: { type: 'integer', format: 'int64' },
          lastTransitionTime: { type: 'string', format: 'date-time' },
        },
      },
    },
  },
};

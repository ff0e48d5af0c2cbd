import { z } from 'zod';

export default {
  name: 'team-label',
  config: z.object({}),
  init: () => ({
    mutate(draft) {
      (draft.metadata.labels ??= {}).team ??= 'unowned';
    },
  }),
};

export const storePath = (name: string): string => `/rollouts/${encodeURIComponent(name)}`;

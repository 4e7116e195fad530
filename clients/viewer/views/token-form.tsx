import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { Failure } from '../parts/states.tsx';
import { savedToken, saveToken } from '../request.ts';

export function TokenForm({ onSaved }: { onSaved: () => void }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);
  const submit = (event: Event): void => {
    event.preventDefault();
    saveToken(input.current?.value.trim() ?? '');
    onSaved();
  };
  return (
    <form class="card token" onSubmit={submit}>
      <h1>This service needs a token</h1>
      <p class="muted">The read token is enough. It stays in this tab, and is sent only to this service.</p>
      {savedToken() && <Failure>That token is not known here. Check it, and whether it was rotated.</Failure>}
      <input
        ref={input}
        type="password"
        aria-label="Token"
        placeholder="Token"
        required
        pattern="\s*[!-~]+\s*"
        title="One token, in printable ASCII"
      />
      <button type="submit" class="primary">
        Open
      </button>
    </form>
  );
}

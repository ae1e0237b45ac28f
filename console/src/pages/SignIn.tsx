import { useState } from "preact/hooks";
import { type ApiError, asApiError } from "../api/client";
import { type Session, signIn } from "../api/session";
import { useTitle } from "../lib/router";
import { Command, Notice } from "../ui/layout";

export function SignIn(props: { error?: ApiError; onSignedIn: (session: Session) => void }) {
  const [token, setToken] = useState("");
  const [refusal, setRefusal] = useState<ApiError>();
  const error = refusal ?? props.error;
  useTitle("Sign in");

  function submit(event: Event) {
    event.preventDefault();
    signIn({ token: token.trim() }).then(props.onSignedIn, (why) => setRefusal(asApiError(why)));
  }

  return (
    <main class="sign-in">
      <form class="panel" onSubmit={submit}>
        <h1 class="brand">
          <img src="/icon.svg" alt="" width="22" height="22" />
          Sign in to Pitcrew
        </h1>
        {error && <Notice finding={error} />}
        <p>On the daemon’s host, this prints a link that signs you in:</p>
        <Command words={["console"]} />
        <div class="field">
          <label for="token">Or give a token</label>
          <input
            id="token"
            type="password"
            autocomplete="current-password"
            required
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
        </div>
        <button class="primary">Sign in</button>
      </form>
    </main>
  );
}

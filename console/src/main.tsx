import { render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { type ApiError, asApiError, secret } from "./api/client";
import { askAhead, refreshAll } from "./api/live";
import { type Session, SessionContext, resumeSession } from "./api/session";
import { followLink } from "./lib/router";
import { applyTheme, chosenTheme } from "./lib/theme";
import { SignIn } from "./pages/SignIn";
import { Shell } from "./Shell";
import { Loading } from "./ui/layout";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/content.css";
import "./styles/charts.css";

function App() {
  const [session, setSession] = useState<Session | null>();
  const [error, setError] = useState<ApiError>();

  useLayoutEffect(() => {
    const resume = () =>
      void resumeSession().then(setSession, (caught) => {
        setError(asApiError(caught));
        setSession(null);
      });
    resume();
    addEventListener("hashchange", resume); // a new link, pasted into this tab
    addEventListener("signedout", () => setSession(null));
    secret.onChange(() => {
      resume();
      if (secret.get()) refreshAll(); // what is offered depends on the role
    });
  }, []);

  if (session === undefined) return <Loading />;
  if (session === null) return <SignIn error={error} onSignedIn={setSession} />;
  return (
    <SessionContext.Provider value={session}>
      <Shell />
    </SessionContext.Provider>
  );
}

const cluster = /^\/clusters\/[^/]+/.exec(location.pathname)?.[0];
if (cluster && secret.get()) ["/status", "/actions"].forEach((part) => askAhead(cluster + part));

applyTheme(chosenTheme());
document.addEventListener("click", followLink);
render(<App />, document.body.appendChild(document.createElement("div")));

"""Right formulas in varied forms, and slips, for the models of `rule_models`. Model-labelled.

Each key is a model, with the variable of a conditional and what is integrated out.
"""

NIG = "kn = k0 + n; mn = (k0*m0 + sum(y)) / kn\nmu | s2 ~ Normal(mn, sqrt(s2 / kn))\n"
BLR = "Ln = L0 + X.T @ X; mn = solve(Ln, L0 @ m0 + X.T @ y)\nbeta ~ MvNormal(mn, s2 * inv(Ln))\n"
RIDGE = "A = X.T @ X + lam * eye(p); m = inv(A) @ X.T @ y\nbeta ~ MvNormal(m, tau=A / s2)\n"
NW = (
    "kn = k0 + n; ybar = mean(y, axis=0); S = (y - ybar).T @ (y - ybar)\n"
    "mu ~ MvNormal((k0*m0 + n*ybar) / kn, tau=kn * W)\n"
)
SIZES = "nk = bincount(z); "
KERNEL = "exp(-(y[i] - mu)**2 / (2*s2)) / sqrt(s2)"

# (the right ones, the slips)
CLAIMS = {
    ("poisson",): (
        [
            "lam ~ Gamma(a + sum(y), b + n)",
            "Gamma(alpha=a + n*mean(y), beta=len(y) + b)",
            "λ | y ~ Gamma(shape=y.sum() + a, scale=1/(b + y.size))",
            "S = sum(y[i] for i in range(n)); lambda ~ pm.Gamma.dist(S + a, b*(1 + n/b))",
            "lam ~ Gamma(a - n + sum(y + 1), b + y.shape[0])",
            "1/lam ~ InverseGamma(a + np.sum(y), b + n)",
            "lam ~ Gamma(mu=(a + sum(y))/(b + n), sigma=sqrt(a + sum(y))/(b + n))",
        ],
        [
            "lam ~ Gamma(a + sum(y) - 1, b + n)",
            "lam ~ Gamma(a + mean(y), b + n)",
            "lam ~ Gamma(a + sum(y), 1/(b + n))",
            "lam ~ Gamma(b + sum(y), a + n)",
            "lam ~ Gamma(a + sum(y), b + 6)",
            "lam ~ Gamma(2.5 + sum(y), b + n)",
            "lam ~ Gamma(a + sum(y), b - n)",
            "lam ~ InverseGamma(a + sum(y), b + n)",
            "lam ~ Gamma((a + sum(y)) * 1.000001, b + n)",
        ],
    ),
    ("exposure",): (
        [
            "lam ~ Gamma(a + sum(y), b + sum(t))",
            "lam ~ Gamma(a + ones(n) @ y, b + n*mean(t))",
            "rate = sum(y)/sum(t); lam ~ Gamma(a + rate*sum(t), b + t.sum())",
        ],
        ["lam ~ Gamma(a + sum(y), b + n)", "lam ~ Gamma(a + sum(y*t), b + sum(t))"],
    ),
    ("bernoulli",): (
        [
            "p ~ Beta(a + sum(y), b + n - sum(y))",
            "k = sum(y == 1); p ~ Beta(a + k, b + sum(y == 0))",
            "p ~ Beta(a + y @ y, b + sum(1 - y))",
            "p ~ Beta(a + n*mean(y), b + n*(1 - mean(y)))",
            "p ~ Beta(a + len(y[y > 0]), b + sum(y != 1))",
        ],
        [
            "p ~ Beta(a + sum(y), b + n)",
            "p ~ Beta(a + n - sum(y), b + sum(y))",
            "p ~ Beta(a + sum(y) - 1, b + n - sum(y) - 1)",
            "p ~ Beta(a + sum(y), b + n - sum(y) + 1)",
            "p ~ Beta(a + sum(y), b + sum(y)/2)",
        ],
    ),
    ("line",): (
        [
            "t = 1/25 + x@x/s**2; b ~ Normal(x@(y - a)/s**2/t, tau=t); c = sum(x)/s**2\n"
            "u = 1/100 + n/s**2 - c**2/t; a ~ Normal((sum(y) - c*(x@y)/t)/s**2/u, tau=u)",
            "t = 1/100 + n/s**2; a ~ Normal(sum(y - b*x)/s**2/t, tau=t); c = sum(x)/s**2\n"
            "u = 1/25 + x@x/s**2 - c**2/t; b ~ Normal((x@y - c*sum(y)/t)/s**2/u, tau=u)",
        ],
        [
            "t = 1/25 + x@x/s**2; b ~ Normal(x@y/s**2/t, tau=t)\n"
            "u = 1/100 + n/s**2; a ~ Normal(sum(y)/s**2/u, tau=u)",
        ],
    ),
    ("change_point", "early"): (
        [
            "early ~ Gamma(2 + sum(y[t <= k]), 1.5 + sum(t <= k))",
            "early ~ Gamma(2 + sum(y) - sum(y*(t > k)), 1.5 + n - sum(k < t))",
        ],
        [
            "early ~ Gamma(2 + sum(y[t < k]), 1.5 + sum(t < k))",
            "early ~ Gamma(2 + sum(y[t <= k]), 1.5 + n)",
        ],
    ),
    ("regression", "beta[j]"): (
        [
            "r = y - X@beta + X[:, j]*beta[j]; t = L0[j, j] + sum(X[:, j]**2)/s**2\n"
            "pull = L0[j, j]*beta[j] - L0[j] @ (beta - m0)\n"
            "beta[j] ~ Normal((X[:, j]@r/s**2 + pull)/t, tau=t)",
        ],
        [
            "t = L0[j, j] + sum(X[:, j]**2)/s**2\n"
            "beta[j] ~ Normal((X[:, j]@(y - X@beta)/s**2 + L0[j, j]*m0[j])/t, tau=t)",
        ],
    ),
    ("normal_wishart", "mu"): (
        ["mu ~ MvNormal((k0*m0 + sum(y, axis=0))/(k0 + n), inv(W)/(k0 + n))"],
        ["mu ~ MvNormal((k0*m0 + sum(y, axis=0))/(k0 + n), W/(k0 + n))"],
    ),
    ("normal_wishart", "W"): (
        ["d = mu - m0; W ~ Wishart(5 + n, inv(inv(V) + (y - mu).T@(y - mu) + k0*outer(d, d)))"],
        ["d = mu - m0; W ~ Wishart(4 + n, inv(inv(V) + (y - mu).T@(y - mu) + k0*outer(d, d)))"],
    ),
    ("binomial",): (
        [
            "p ~ Beta(a + k, b + N - k)",
            "f = N - k; p ~ Beta(beta=f + b, alpha=a + N - f)",
            "m = (a + k)/(a + b + N); p ~ Beta(m*(a + b + N), (1 - m)*(a + b + N))",
        ],
        ["p ~ Beta(a + k, b + N)", "p ~ Beta(a + k, b + 10 - k)", "p ~ Beta(k + 1, N - k + 1)"],
    ),
    ("normal_mean",): (
        [
            "t = 1/s0^2 + n/s^2; mu ~ Normal((m0/s0^2 + sum(y)/s^2)/t, 1/sqrt(t))",
            "mu ~ Normal((s**2*m0 + s0**2*sum(y))/(s**2 + n*s0**2), s*s0/sqrt(s**2 + n*s0**2))",
            "w = s0² / (s0² + s²/n); mu ~ Normal(w*mean(y) + (1 - w)*m0, sqrt(w*s²/n))",
            "v = (s0**-2 + n*s**-2)**-1; mu ~ Normal(v*(m0/s0**2 + n*mean(y)/s**2), variance=v)",
            "K = n*s0**2/(n*s0**2 + s**2); mu ~ Normal(m0 + K*(mean(y) - m0), tau=1/((1-K)*s0**2))",
            "t = 1/s0**2 + n/s**2; mu ~ Normal(m0 + sum(y - m0)/(s**2*t), t**-0.5)",
        ],
        [
            "t = 1/s0^2 + n/s^2; mu ~ Normal((m0/s0^2 + sum(y)/s^2)/t, 1/t)",
            "t = 1/s0^2 + n/s^2; mu ~ Normal((m0/s0^2 + mean(y)/s^2)/t, tau=t)",
            "t = 1/s0 + n/s; mu ~ Normal((m0/s0 + sum(y)/s)/t, tau=t)",
            "t = 1/s0^2 + n/s^2; mu ~ Normal(sum(y)/s^2/t, tau=t)",
            "w = s² / (s0² + s²/n); mu ~ Normal(w*mean(y) + (1 - w)*m0, tau=1/s0² + n/s²)",
            "mu ~ Normal(mean(y), s/sqrt(n))",
        ],
    ),
    ("normal_variance",): (
        [
            "s2 ~ InverseGamma(a + n/2, b + sum((y - m)**2)/2)",
            "s2 ~ InverseGamma((2*a + n)/2, b + 0.5*(sum(y**2) - 2*m*sum(y) + n*m**2))",
            "s2 ~ InvGamma(a + n/2, b + n*(var(y) + (mean(y) - m)**2)/2)",
            "s2 ~ InverseGamma(a + n/2, b + ((n - 1)*var(y, ddof=1) + n*(mean(y) - m)**2)/2)",
            "r = y - m; 1/s2 ~ Gamma(a + n/2, b + r @ r/2)",
            "s2 ~ InverseGamma(a + n/2, b + norm(y - m)**2/2)",
        ],
        [
            "s2 ~ InverseGamma(a + (n - 1)/2, b + sum((y - m)**2)/2)",
            "s2 ~ InverseGamma(a + n, b + sum((y - m)**2)/2)",
            "s2 ~ InverseGamma(a + n/2, b + sum((y - m)**2))",
            "s2 ~ InverseGamma(a + n/2, b + sum(y - m)**2/2)",
            "s2 ~ InverseGamma(a + n/2, b + n*var(y)/2)",
            "s2 ~ Gamma(a + n/2, b + sum((y - m)**2)/2)",
        ],
    ),
    ("flat_sd",): (
        [
            "mu ~ Normal(mean(y), sigma/sqrt(n)); sigma**2 ~ InverseGamma(n/2 - 1, n*var(y)/2)",
            "sigma**-2 ~ Gamma((n-2)/2, (y@y - sum(y)**2/n)/2)\n"
            "mu ~ Normal(sum(y)/n, tau=n/sigma^2)",
        ],
        [
            "mu ~ Normal(mean(y), sigma/sqrt(n)); sigma**2 ~ InverseGamma((n - 1)/2, n*var(y)/2)",
            "mu ~ Normal(mean(y), sigma/n); sigma**2 ~ InverseGamma(n/2 - 1, n*var(y)/2)",
        ],
    ),
    ("semi_conjugate", "mu"): (
        [
            "mu ~ Normal((t0*m0 + tau*sum(y))/(t0 + n*tau), tau=t0 + n*tau)",
            "v = 1/(t0 + n*tau); mu | tau, y ~ Normal(v*t0*m0 + v*n*tau*mean(y), sqrt(v))",
        ],
        [
            "mu ~ Normal((t0*m0 + tau*sum(y))/(t0 + n*tau), t0 + n*tau)",
            "mu ~ Normal((t0*m0 + sum(y))/(t0 + n), tau=t0 + n*tau)",
        ],
    ),
    ("semi_conjugate", "tau"): (
        [
            "tau ~ Gamma(a + n/2, b + sum((y - mu)**2)/2)",
            "tau ~ Gamma(a + n/2, scale=2/(2*b + n*var(y) + n*(mean(y) - mu)**2))",
        ],
        [
            "tau ~ Gamma(a + (n + 1)/2, b + sum((y - mu)**2)/2)",
            "tau ~ Gamma(a + n/2, b + sum((y - mu)**2)/2 + t0*(mu - m0)**2/2)",
        ],
    ),
    ("normal_inverse_gamma",): (
        [
            NIG + "s2 ~ InverseGamma(a + n/2, b + n*var(y)/2 + k0*n*(mean(y) - m0)**2/(2*kn))",
            NIG + "s2 ~ InverseGamma(a + n/2, b + (sum(y**2) + k0*m0**2 - kn*mn**2)/2)",
            NIG + "s2 ~ InverseGamma(a + n/2, b + (sum((y - mn)**2) + k0*(mn - m0)**2)/2)",
            NIG + "s2 ~ InverseGamma(a + n/2, b + (sum((y - m0)**2) - kn*(mn - m0)**2)/2)",
            NIG + "s2 ~ InverseGamma(a + n/2, b + ((y - mn) @ y + k0*(m0 - mn)*m0)/2)",
        ],
        [
            NIG + "s2 ~ InverseGamma(a + n/2, b + n*var(y)/2)",
            NIG + "s2 ~ InverseGamma(a + n/2, b + n*var(y)/2 + k0*n*(mean(y) - m0)**2/kn)",
            NIG + "s2 ~ InverseGamma(a + (n + 1)/2, b + (sum(y**2) + k0*m0**2 - kn*mn**2)/2)",
            NIG + "s2 ~ InverseGamma(a + n/2, b + (sum(y**2) + k0*m0**2 + kn*mn**2)/2)",
            NIG
            + "s2 ~ InverseGamma(a + n/2, b + n*var(y, ddof=1)/2 + k0*n*(mean(y)-m0)**2/(2*kn))",
        ],
    ),
    ("normal_inverse_gamma", "s2"): (
        ["s2 ~ InverseGamma(a + (n + 1)/2, b + (sum((y - mu)**2) + k0*(mu - m0)**2)/2)"],
        ["s2 ~ InverseGamma(a + n/2, b + sum((y - mu)**2)/2)"],
    ),
    ("uniform",): (
        [
            "theta ~ Pareto(a + n, max(m, max(y)))",
            "theta ~ Pareto(m=np.maximum(y.max(), m), alpha=len(y) + a)",
        ],
        [
            "theta ~ Pareto(a + n, max(y))",
            "theta ~ Pareto(a + n, m)",
            "theta ~ Pareto(a + n + 1, max(m, max(y)))",
        ],
    ),
    ("line", "b"): (
        [
            "t = 1/25 + sum(x**2)/s**2; b ~ Normal(sum(x*(y - a))/s**2/t, tau=t)",
            "b ~ Normal((x@y - a*sum(x))/(x@x + s**2/5**2), s/sqrt(x@x + 0.04*s**2))",
        ],
        [
            "t = 1/25 + sum(x**2)/s**2; b ~ Normal(sum(x*y)/s**2/t, tau=t)",
            "t = 1/5 + sum(x**2)/s**2; b ~ Normal(sum(x*(y - a))/s**2/t, tau=t)",
        ],
    ),
    ("grouped_counts",): (
        [
            "theta ~ Gamma(a + bincount(g, y), b + bincount(g))",
            "theta[k] ~ Gamma(a + sum(y[g == k]), b + sum(g == k))",
            "theta[j] ~ Gamma(a + sum(y*(g == j)), b + len(y[g == j]))",
            "theta[j] ~ Gamma(a + sum(y[i] for i in range(n) if g[i] == j), b + bincount(g)[j])",
            "nj = sum(g == j); theta[j] ~ Gamma(a + nj*mean(y[g == j]), b + nj)",
        ],
        [
            "theta ~ Gamma(a + bincount(g, y), b + n)",
            "theta ~ Gamma(a + sum(y), b + bincount(g))",
            "theta[k] ~ Gamma(a + sum(y[g == k]), b + n/3)",
            "theta[k] ~ Gamma(a + sum(y[g != k]), b + sum(g == k))",
            "theta ~ Gamma(a + bincount(g, y), b + [2, 3, 1])",
        ],
    ),
    ("grouped_means", "theta"): (
        [
            "t = 1/tau**2 + bincount(g)/s**2\n"
            "theta ~ Normal((mu/tau**2 + bincount(g,y)/s**2)/t, tau=t)",
            "nj = sum(g == j); B = s**2/(s**2 + nj*tau**2)\n"
            "theta[j] ~ Normal(B*mu + (1 - B)*mean(y[g == j]), tau*sqrt(B))",
        ],
        [
            "t = 1/tau**2 + n/s**2; theta ~ Normal((mu/tau**2 + bincount(g,y)/s**2)/t, tau=t)",
            "t = 1/tau**2 + bincount(g)/s**2; theta ~ Normal(bincount(g,y)/s**2/t, tau=t)",
        ],
    ),
    ("grouped_means", "mu"): (
        [
            "t = 1/100 + K/tau**2; mu ~ Normal(sum(theta)/tau**2/t, tau=t)",
            "t = 0.01 + 3/tau**2; mu ~ Normal(3*mean(theta)/tau**2/t, t**-0.5)",
        ],
        ["t = 1/100 + n/tau**2; mu ~ Normal(sum(theta)/tau**2/t, tau=t)"],
    ),
    ("schools", "mu", "theta"): (
        [
            "w = 1/(s**2 + tau**2); t = 1/s0**2 + sum(w); mu ~ Normal((m0/s0**2 + w@y)/t, tau=t)",
            "v = s**2 + tau**2; V = 1/(s0**-2 + sum(1/v))\n"
            "mu ~ Normal(m0 + V*sum((y-m0)/v), V**0.5)",
        ],
        [
            "w = 1/s**2; t = 1/s0**2 + sum(w); mu ~ Normal((m0/s0**2 + w@y)/t, tau=t)",
            "w = 1/(s + tau)**2; t = 1/s0**2 + sum(w); mu ~ Normal((m0/s0**2 + w@y)/t, tau=t)",
        ],
    ),
    ("categorical",): (
        [
            "p ~ Dirichlet(alpha + bincount(y))",
            "p ~ Dirichlet([alpha[k] + sum(y == k) for k in range(K)])",
            "p ~ Dirichlet(a=alpha + sum(y[:, None] == arange(3), axis=0))",
        ],
        [
            "p ~ Dirichlet(alpha + bincount(y) - 1)",
            "p ~ Dirichlet(alpha + bincount(y)/n)",
            "p ~ Dirichlet(alpha + n)",
        ],
    ),
    ("regression",): (
        [
            "L = L0 + X.T @ X / s**2; beta ~ MvNormal(inv(L) @ (L0 @ m0 + X.T @ y / s**2), inv(L))",
            "A = s**2*L0 + X.T@X; beta ~ MvNormal(solve(A, s**2*L0@m0 + y@X), s**2*inv(A))",
            "L = L0 + X.T @ X / s**2; beta ~ MvNormal(m0 + solve(L, X.T@(y - X@m0))/s**2, tau=L)",
            "L = L0 + sum(outer(x, x) for x in X)/s**2\n"
            "beta ~ MvNormal(solve(L, L0@m0 + sum(X[i]*y[i] for i in range(n))/s**2), tau=L)",
            "V = inv(L0); G = V @ X.T @ inv(X @ V @ X.T + s**2*eye(n))\n"
            "beta ~ MvNormal(m0 + G @ (y - X @ m0), V - G @ X @ V)",
        ],
        [
            "L = L0 + X.T @ X / s**2; beta ~ MvNormal(inv(L) @ (L0 @ m0 + X.T @ y / s**2), L)",
            "L = L0 + X.T @ X; beta ~ MvNormal(inv(L) @ (L0 @ m0 + X.T @ y), s**2*inv(L))",
            "L = L0 + X.T @ X / s**2; beta ~ MvNormal(inv(L) @ (m0 + X.T @ y / s**2), tau=L)",
            "L = inv(L0) + X.T @ X / s**2\n"
            "beta ~ MvNormal(solve(L, inv(L0)@m0 + X.T@y/s**2), tau=L)",
            "L = L0 + X.T @ X / s**2; beta ~ MvNormal(solve(L, L0 @ m0 + X.T @ y / s), tau=L)",
        ],
    ),
    ("conjugate_regression",): (
        [
            BLR + "s2 ~ InverseGamma(a + n/2, b + (y@y + m0@L0@m0 - mn@Ln@mn)/2)",
            BLR + "r = y - X@mn; s2 ~ InverseGamma(a + n/2, b + (r@r + (mn-m0)@L0@(mn-m0))/2)",
            BLR + "s2 ~ InverseGamma(a + n/2, b + ((y - X@mn)@y + (m0 - mn)@L0@m0)/2)",
        ],
        [
            BLR + "s2 ~ InverseGamma(a + (n + p)/2, b + (y@y + m0@L0@m0 - mn@Ln@mn)/2)",
            BLR + "r = y - X@mn; s2 ~ InverseGamma(a + n/2, b + r@r/2)",
            BLR + "s2 ~ InverseGamma(a + n/2, b + (y@y - mn@Ln@mn)/2 + m0@m0/2)",
        ],
    ),
    ("ridge",): (
        [
            RIDGE + "s2 ~ InverseGamma(a + n/2, b + (y@y - m@A@m)/2)",
            RIDGE + "s2 ~ InverseGamma(a + n/2, b + y@(y - X@m)/2)",
        ],
        [
            RIDGE + "s2 ~ InverseGamma(a + n/2, b + sum((y - X@m)**2)/2)",
            RIDGE + "s2 ~ InverseGamma(a + (n - p)/2, b + (y@y - m@A@m)/2)",
        ],
    ),
    ("wishart",): (
        [
            "W ~ Wishart(4 + n, inv(inv(V) + (y - m).T @ (y - m)))",
            "S = sum(outer(r - m, r - m) for r in y); W ~ Wishart(nu=n + 4, V=inv(S + inv(V)))",
        ],
        [
            "W ~ Wishart(4 + n, V + (y - m).T @ (y - m))",
            "W ~ Wishart(4 + n, inv(V + (y - m).T @ (y - m)))",
            "W ~ Wishart(4 + n/2, inv(inv(V) + (y - m).T @ (y - m)))",
        ],
    ),
    ("normal_wishart",): (
        [NW + "W ~ Wishart(4 + n, inv(inv(V) + S + k0*n/kn*outer(ybar - m0, ybar - m0)))"],
        [NW + "W ~ Wishart(4 + n, inv(inv(V) + S))"],
    ),
    ("lasso", "beta"): (
        ["A = X.T@X + diag(1/tau2); beta ~ MvNormal(inv(A) @ X.T @ y, s2*inv(A))"],
        ["A = X.T@X + diag(tau2); beta ~ MvNormal(inv(A) @ X.T @ y, s2*inv(A))"],
    ),
    ("lasso", "s2"): (
        ["s2 ~ InverseGamma(a + (n + p)/2, b + sum((y - X@beta)**2)/2 + sum(beta**2/tau2)/2)"],
        ["s2 ~ InverseGamma(a + n/2, b + sum((y - X@beta)**2)/2 + sum(beta**2/tau2)/2)"],
    ),
    ("lasso", "tau2"): (
        [
            "1/tau2 ~ Wald(sqrt(lam2*s2/beta**2), lam2)",
            "tau2[j] ~ GIG(1/2, lam2, beta[j]**2/s2)",
        ],
        ["tau2 ~ Wald(sqrt(lam2*s2/beta**2), lam2)", "1/tau2 ~ Wald(sqrt(lam2/beta**2), lam2)"],
    ),
    ("lasso", "lam2"): (
        ["lam2 ~ Gamma(p + r, sum(tau2)/2 + d)"],
        ["lam2 ~ Gamma(p/2 + r, sum(tau2)/2 + d)"],
    ),
    ("horseshoe", "beta"): (
        ["A = X.T@X + inv(tau2*diag(lam2)); beta ~ MvNormal(solve(A, X.T@y), s2*inv(A))"],
        ["A = X.T@X + inv(tau2*diag(lam2)); beta ~ MvNormal(solve(A, X.T@y), inv(A))"],
    ),
    ("horseshoe", "s2"): (
        [
            "e = y - X@beta\n"
            "s2 ~ InverseGamma(a + (n+p)/2, b + e@e/2 + beta@diag(1/lam2)@beta/(2*tau2))"
        ],
        ["e = y - X@beta; s2 ~ InverseGamma(a + (n + p)/2, b + e@e/2)"],
    ),
    ("horseshoe", "lam2"): (
        ["lam2 ~ InverseGamma(1, 1/nu + beta**2/(2*tau2*s2))"],
        ["lam2 ~ InverseGamma(1/2, 1/nu + beta**2/(2*tau2*s2))"],
    ),
    ("horseshoe", "tau2"): (
        ["tau2 ~ InverseGamma((p + 1)/2, 1/xi + sum(beta**2/lam2)/(2*s2))"],
        ["tau2 ~ InverseGamma((p + 1)/2, xi + sum(beta**2/lam2)/(2*s2))"],
    ),
    ("horseshoe", "nu"): (
        ["nu[j] ~ InverseGamma(1, 1 + 1/lam2[j])"],
        ["nu[j] ~ InverseGamma(1, 1 + lam2[j])"],
    ),
    ("horseshoe", "xi"): (["1/xi ~ Exponential(1 + 1/tau2)"], ["xi ~ Exponential(1 + 1/tau2)"]),
    ("mixture", "w"): (["w ~ Dirichlet(alpha + bincount(z))"], ["w ~ Dirichlet(1 + bincount(z))"]),
    ("mixture", "mu"): (
        [SIZES + "t = 1/s0**2 + nk/s2; mu ~ Normal((m0/s0**2 + bincount(z, y)/s2)/t, tau=t)"],
        [SIZES + "t = 1/s0**2 + nk/s2; mu ~ Normal((m0/s0**2 + sum(y)/s2)/t, tau=t)"],
    ),
    ("mixture", "s2"): (
        [
            SIZES + "s2 ~ InverseGamma(a + nk/2, b + bincount(z, (y - mu[z])**2)/2)",
            "s2[k] ~ InverseGamma(a + sum(z == k)/2, b + sum((y[z == k] - mu[k])**2)/2)",
        ],
        [
            SIZES + "s2 ~ InverseGamma(a + n/2, b + bincount(z, (y - mu[z])**2)/2)",
            "s2[k] ~ InverseGamma(a + sum(z == k)/2, b + sum((y - mu[k])**2)/2)",
        ],
    ),
    ("mixture", "z"): (
        [
            f"z[i] ~ Categorical(w * {KERNEL})",
            f"u = w * {KERNEL} / sqrt(2*pi); z[i] ~ Categorical(u/sum(u))",
            "z ~ Categorical(logit_p=log(w) - log(s2)/2 - (y[:, None] - mu)**2/(2*s2))",
        ],
        [
            f"z[i] ~ Categorical({KERNEL})",
            "z[i] ~ Categorical(w * exp(-(y[i] - mu)**2 / (2*s2)))",
        ],
    ),
    ("mixture", "z[i]", "w"): (
        [
            f"z[i] ~ Categorical((alpha + bincount(delete(z, i))) * {KERNEL})",
            f"nk = bincount(z) - (arange(K) == z[i]); z[i] ~ Categorical((alpha + nk) * {KERNEL})",
        ],
        [
            f"z[i] ~ Categorical((alpha + bincount(z)) * {KERNEL})",
            f"z[i] ~ Categorical((alpha + bincount(delete(z, i)) - 1) * {KERNEL})",
        ],
    ),
}
RIGHT = [(key, text) for key, (right, _) in CLAIMS.items() for text in right]
SLIPS = [(key, text) for key, (_, slips) in CLAIMS.items() for text in slips]


def judged(key, text):
    from rule_models import MODELS

    import bayescheck as bc

    name, variable, removed = (*key, None, None)[:3]
    if variable is None:
        return bc.check(MODELS[name](), text)
    return bc.check_conditional(MODELS[name](), variable, text, integrate_out=removed, cases=3)

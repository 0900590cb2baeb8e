#!/usr/bin/env bash
# Kubernetes's API server accepts the DaemonSet, and refuses it with a mistake in it.
# shellcheck source=tests/packages/lib.sh

# In a network of its own its ports are free, and nothing can be fetched.
[[ -n ${KUBERNETES:-} ]] || {
  set -e
  "$(dirname "$0")/../../scripts/install-packages" etcd-server iproute2 openssl
  KUBERNETES=$("$(dirname "$0")/../../scripts/install-kubernetes")
  export KUBERNETES
  exec unshare --user --map-root-user --net bash "$0"
}
source "$(dirname "$0")/lib.sh"
manifest=$root/packaging/daemonset.yaml

# start NAME COMMAND...
start() {
  "${@:2}" >"$1.log" 2>&1 &
  on_exit "kill -KILL $! && wait $! 2>/dev/null"
}

kubectl() {
  "$KUBERNETES/kubectl" --kubeconfig /dev/null --cache-dir cache --server https://127.0.0.1:6443 \
    --certificate-authority keys/apiserver.crt --token test "$@"
}

submit() { kubectl create --dry-run=server --validate=strict --warnings-as-errors --filename - >answer 2>&1; }

# refuses SED_SCRIPT MESSAGE
refuses() {
  ! sed "$1" "$manifest" | submit || fail "the API server accepts the DaemonSet after $1"
  expect_in answer "$2"
  passed "it refuses the DaemonSet after $1"
}

ip link set lo up
openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
echo test,test,test,system:masters >tokens
start etcd etcd --data-dir etcd
start server "$KUBERNETES/kube-apiserver" --etcd-servers http://127.0.0.1:2379 --cert-dir keys --token-auth-file tokens \
  --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 \
  --service-account-issuer test --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
until kubectl get namespace kube-system &>/dev/null; do
  if ! kill -0 $! || ((SECONDS > 300)); then fail "the API server did not start: $(tail server.log)"; fi
  sleep 1
done

submit <"$manifest" || fail "the API server refuses the DaemonSet: $(<answer)"
passed "$("$KUBERNETES/kube-apiserver" --version) accepts the DaemonSet"
refuses s/seLinuxOptions/selinuxOptions/ 'unknown field "spec.template.spec.containers[0].securityContext.selinuxOptions"'
refuses 's/hostPID: true/hostPID: node/' 'hostPID of type bool'
refuses 's/{name: ring,/{name: rung,/' 'Not found: "rung"'

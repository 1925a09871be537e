#!/usr/bin/env bash
# A real kube-apiserver takes each Kubernetes manifest, and admits its pod at the Pod Security level that
# docs/deploy.md gives, but at no stricter one. It runs in namespaces of its own.
# shellcheck source-path=SCRIPTDIR
script=$(realpath "$0")
source "$(dirname "$0")/consumer.sh"
require_root

programs=$source_dir/build/kubernetes
if (($$ != 1)); then
  if [[ ! -x $programs/bin/kube-apiserver ]] &&
    ! micromamba create --quiet --yes --prefix "$programs" --override-channels --channel conda-forge \
      kubernetes-server kubernetes-client etcd; then
    echo "skipped: this test takes Kubernetes from conda-forge with micromamba, which has failed"
    exit 77
  fi
  unshare --net --pid --fork --mount-proc --kill-child "$script"
  exit
fi

PATH=$programs/bin:$PATH
ip link set lo up
openssl genrsa -out accounts.key 2048 2>/dev/null
echo 'secret,admin,1,system:masters' >tokens.csv
etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
  --listen-peer-urls http://127.0.0.1:2380 >etcd.log 2>&1 &
# No controller runs, so nothing would make the service accounts.
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates --token-auth-file tokens.csv \
  --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --service-account-issuer https://localhost --service-cluster-ip-range 10.0.0.0/24 \
  --disable-admission-plugins ServiceAccount >server.log 2>&1 &

kube() {
  env --ignore-environment HOME="$scratch" "$programs/bin/kubectl" --server https://127.0.0.1:6443 --token secret \
    --certificate-authority certificates/apiserver.crt "$@"
}
until kube get --raw /readyz >/dev/null 2>&1; do
  ((SECONDS < 600 && $(jobs -pr | wc -l) == 2)) || fail "$(tail etcd.log server.log)"
  sleep 1
done
kube version

levels=(restricted baseline privileged)
for level in "${levels[@]}"; do
  kube create --filename - <<<"{apiVersion: v1, kind: Namespace,
    metadata: {name: $level, labels: {pod-security.kubernetes.io/enforce: $level}}}"
done

for folder in "$source_dir"/deploy/kubernetes/*/; do
  name=$(basename "$folder")
  claimed=$(sed -nE "s/^\| \`$name\`.*\| ([a-z]+) \|$/\1/p" "$source_dir/docs/deploy.md")
  # A Deployment only draws a warning. It is its pod that is refused.
  spec=$(kube create --namespace privileged --validate=strict --dry-run=server --kustomize "$folder" \
    --output 'jsonpath={.spec.template.spec}')
  for level in "${levels[@]}"; do
    answer=$(kube create --namespace "$level" --filename - 2>&1 \
      <<<"{\"apiVersion\": \"v1\", \"kind\": \"Pod\", \"metadata\": {\"name\": \"$name\"}, \"spec\": $spec}") && break
    [[ $answer == *"violates PodSecurity"* ]] || fail "$name: $answer"
  done
  [[ $answer == *created && $level == "$claimed" ]] || fail "$name is admitted as $level, not '$claimed': $answer"
  echo "$name is admitted as $level"
done

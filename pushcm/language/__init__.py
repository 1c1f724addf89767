"""The Puppet language as text: from manifests and EPP templates to validated syntax trees."""

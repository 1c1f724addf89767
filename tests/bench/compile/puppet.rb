# frozen_string_literal: true

# Real Puppet's side of the `compile` benchmark. It compiles catalogs and never applies one.
#
#   ruby puppet.rb SITE FACTS_FOLDER WARM_UPS HOST...
#
# After WARM_UPS untimed compiles it compiles each HOST and serialises the catalog, as a server
# would. It prints {"wall": SECONDS, "cpu": SECONDS, "resources": {HOST: COUNT}} for that part.

require 'json'
require 'tmpdir'

# Takes Facter's place, so that every fact comes from a file and none from this machine.
module Facter
  Answer = Struct.new(:value)

  class << self
    attr_writer :current

    def to_hash = @current || {}
    def value(name) = to_hash.dig(*name.to_s.split('.'))
    def [](name) = value(name).nil? ? nil : Answer.new(value(name))
    def fact(name) = self[name]
    def version = '4.3.0'
    def method_missing(*) = nil
    def respond_to_missing?(*) = false
  end
end

$LOADED_FEATURES << ($LOAD_PATH.resolve_feature_path('facter')&.last || 'facter.rb')
require 'puppet'
abort 'puppet.rb: the real Facter was loaded' if Facter.const_defined?(:Resolvers, false)

# Returns the number of resources, leaving out Class[Settings], which describes Puppet itself.
def compile(host, folder, environment)
  Facter.current = JSON.parse(File.read(File.join(folder, "#{host}.json")))
  node = Puppet::Node.new(host, environment: environment)
  node.fact_merge(Puppet::Node::Facts.new(host, Facter.to_hash.dup))
  node.trusted_data = Puppet::Context::TrustedInformation.new('remote', host, {}).to_h
  catalog = Puppet::Parser::Compiler.compile(node)
  Puppet.override(rich_data: true) { JSON.generate(catalog.to_data_hash) }
  catalog.resources.count { |resource| resource.ref != 'Class[Settings]' }
end

def clocks
  [Process::CLOCK_MONOTONIC, Process::CLOCK_PROCESS_CPUTIME_ID].map { |id| Process.clock_gettime(id) }
end

site, folder, warm_ups, *hosts = ARGV
Encoding.default_external = Encoding::UTF_8

Dir.mktmpdir('pushcm-bench-puppet-') do |scratch|
  private_folders = %w[confdir codedir vardir logdir rundir publicdir vendormoduledir]
  Puppet.initialize_settings(
    private_folders.map { |name| "--#{name}=#{File.join(scratch, name)}" } +
    %W[--certname=controller.example.com --environmentpath=#{File.dirname(site)}
       --environment_timeout=unlimited]
  )
  Puppet.override(Puppet.base_context(Puppet.settings)) do
    environment = Puppet.lookup(:environments).get!(File.basename(site))
    environment.each_plugin_directory { |lib| $LOAD_PATH << lib }
    Puppet.override(current_environment: environment) do
      hosts.cycle.take(Integer(warm_ups)).each { |host| compile(host, folder, environment) }
      before = clocks
      resources = hosts.to_h { |host| [host, compile(host, folder, environment)] }
      wall, cpu = clocks.zip(before).map { |now, earlier| now - earlier }
      puts JSON.generate(wall: wall, cpu: cpu, resources: resources)
    end
  end
end

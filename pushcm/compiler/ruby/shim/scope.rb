# frozen_string_literal: true

module Puppet::Parser
  # A scope of the compiler's. Functions of the legacy API are its methods.
  #
  # A variable's value is one Ruby object until the outermost request ends, so that a template can
  # change it in place and a nested one see that. Changes go back before the compiler runs again.
  class Scope
    include Puppet::Logging

    Source = Struct.new(:name, :type, :module_name)
    Default = Struct.new(:name, :value)

    @all = {}

    class << self
      # The top scope's handle is nil.
      def for(handle)
        @all[handle] ||= new(handle)
      end

      def report_changes
        @all.values.each(&:pushcm_report_changes)
      end

      def forget_values
        @all.each_value(&:pushcm_forget_values).clear
      end
    end

    def initialize(handle)
      @pushcm_handle = handle
      pushcm_forget_values
    end

    def lookupvar(name, _options = nil)
      raise Puppet::ParseError, "the name #{name.inspect} is not a string" unless name.is_a?(String)
      return @pushcm_values[name] if @pushcm_values.key?(name)

      found = pushcm_ask('variable', name)
      found.empty? ? pushcm_undefined(name) : pushcm_hold(name, found.first)
    end
    alias [] lookupvar

    def setvar(name, value, _options = nil)
      pushcm_ask('set_variable', name, value)
      @pushcm_values.delete(name)
      @pushcm_visible = nil
      pushcm_hold(name, value)
    end
    alias []= setvar

    def exist?(name)
      !pushcm_ask('variable', name).empty?
    end

    def include?(name)
      !pushcm_ask('variable', name).first.nil?
    end

    def bound?(name)
      pushcm_ask('variables', false).key?(name)
    end

    def to_hash(inherited = true, include_undef = false)
      @pushcm_visible ||= pushcm_ask('variables', true) if inherited
      all = inherited ? @pushcm_visible : pushcm_ask('variables', false)
      include_undef ? all.dup : all.compact
    end

    def facts
      Facter.to_hash
    end

    def call_function(name, arguments, &block)
      arguments = [*arguments]
      if name == 'versioncmp' && arguments.size == 2 && arguments.all?(String)
        return Puppet::Util::Package.versioncmp(*arguments)
      end

      Scope.report_changes
      pushcm_ask('call', name.to_s, arguments, block)
    rescue Puppet::ParseError
      raise if pushcm_ask('has_function', name.to_s)

      raise ArgumentError, "unknown function '#{name}'"
    end

    def method_missing(method, *arguments, &block)
      return super unless respond_to_missing?(method)

      __send__(method, *arguments, &block)
    end

    def respond_to_missing?(method, _private = false)
      name = method[/\Afunction_(.+)/, 1]
      name ? Pushcm::LegacyFunctions.provide(name) : false
    end

    def compiler
      Compiler
    end

    def catalog
      Puppet::Catalog
    end

    def environment
      Puppet::Environment
    end

    def find_global_scope
      Scope.for(nil)
    end

    def findresource(*reference)
      catalog.resource(*reference)
    end

    def resource
      Puppet::Resource.found(pushcm_ask('own_resource'))
    end

    def source
      own = resource
      kind = { 'Class' => :hostclass, 'Node' => :node }[own.type]
      name = (kind ? own.title : own.type).downcase
      module_name = pushcm_ask('variable', 'module_name').first
      Source.new(name == 'main' ? '' : name, kind || :definition, module_name)
    end

    def lookupdefaults(type)
      defaults = pushcm_ask('resource_defaults', type.to_s).transform_keys(&:to_sym)
      defaults.to_h { |name, value| [name, Default.new(name, value)] }
    end

    def to_s
      "Scope(#{resource})"
    end
    alias inspect to_s

    # The names below are prefixed because functions add methods and variables of their own here.

    def pushcm_hold(name, value)
      @pushcm_values.fetch(name) do
        @pushcm_hashes[name] = value.hash unless value.frozen?
        @pushcm_values[name] = value
      end
    end

    def pushcm_report_changes
      @pushcm_hashes.each do |name, before|
        value = @pushcm_values[name]
        next if (@pushcm_hashes[name] = value.hash) == before

        pushcm_ask('replace_variable', name, value)
        @pushcm_visible = nil
      end
    end

    def pushcm_forget_values
      @pushcm_values = {}
      @pushcm_hashes = {}
      @pushcm_visible = nil
    end

    private

    def pushcm_ask(question, *arguments)
      Pushcm::Conversation.ask(question, @pushcm_handle, arguments)
    end

    # Callers that expect a miss catch the throw. For the others it is as in a manifest.
    def pushcm_undefined(name)
      throw :undefined_variable
    rescue UncaughtThrowError
      pushcm_ask('variable_or_undef', name)
    end
  end
end

# frozen_string_literal: true

module Pushcm
  # Functions that are declared with `create_function`. Each has one instance for a host.
  module Functions
    @classes = {}
    @instances = {}

    class << self
      attr_reader :classes

      def load(name, path)
        @instances[name] ||= begin
          Loading.run(path)
          raise Puppet::Error, "#{path} defines no function of that name" unless classes.key?(name)

          classes[name].new
        end
      end
    end

    # The receiver of a `local_types` block.
    LocalTypes = Struct.new(:aliases) do
      def type(definition)
        name, body = definition.split('=', 2).map(&:strip)
        aliases[name] = body
      end
    end
  end
end

module Puppet::Functions
  def self.create_function(name, base = Function, &body)
    function = Class.new(base)
    function.define_singleton_method(:name) { name.to_s }
    function.class_eval(&body)
    function.dispatch_by_name if function.dispatcher.signatures.empty?
    Pushcm::Functions.classes[name.to_s] = function
  end

  class Function
    class << self
      def dispatcher
        @dispatcher ||= Pushcm::Dispatcher.new
      end

      def dispatch(method_name, &body)
        signature = Pushcm::Signature.new(method_name, type_aliases, &body)
        dispatcher.signatures << signature
        signature
      end

      def argument_mismatch(method_name, &body)
        dispatcher.refusals << dispatch(method_name, &body)
      end

      def local_types(&body)
        Pushcm::Functions::LocalTypes.new(type_aliases).instance_eval(&body)
      end

      def dispatch_by_name
        method_name = name.split('::').last
        unless method_defined?(method_name)
          raise NameError, "it has neither a dispatch nor a method '#{method_name}'"
        end

        dispatcher.signatures << Pushcm::Signature.of_method(instance_method(method_name))
      end

      private

      def type_aliases
        @type_aliases ||= {}
      end
    end

    # A function may define `initialize` with Puppet's two arguments, and pass them on.
    def self.new
      super(Puppet::Parser::Scope.for(nil), Puppet::Parser::Compiler)
    end

    def initialize(_closure_scope, _loader); end

    def call(scope, *arguments, &block)
      self.class.dispatcher.dispatch(self, scope, arguments, &block)
    end

    def closure_scope
      Puppet::Parser::Scope.for(nil)
    end

    def loader
      Puppet::Parser::Compiler
    end

    def call_function(name, *arguments, &block)
      closure_scope.call_function(name, arguments, &block)
    end

    def pushcm_cache
      @pushcm_cache ||= Cache.new
    end
  end

  class InternalFunction < Function
    def call_function_with_scope(scope, name, *arguments, &block)
      scope.call_function(name, arguments, &block)
    end
  end

  # What `cache_param` gives: a hash for each owner, which lasts for one compile.
  class Cache
    def initialize
      @hashes = Hash.new { |all, owner| all[owner] = {} }.compare_by_identity
    end

    def retrieve(owner)
      @hashes[owner]
    end
  end
end
